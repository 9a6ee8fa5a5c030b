// Segments a task of the Medical Segmentation Decathlon (medicaldecathlon.com), as it comes. The tasks name no
// patients, so two cases of one person can land on both sides of the split. Add a `patient` column where you know
// better.

#include <mri/base/console_log.h>
#include <mri/train/fit.h>

#include <fstream>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

namespace fs = std::filesystem;

int main(int argc, char** argv) try {
  if (argc < 4) throw mri::Error("Usage: sample_decathlon Task04_Hippocampus OUT SIZE [EPOCHS]");
  const fs::path task = fs::absolute(argv[1]);
  const fs::path out = argv[2];
  std::ifstream listing(task / "dataset.json");
  if (!listing) throw mri::Error(task.string() + " has no dataset.json.");
  const nlohmann::json description = nlohmann::json::parse(listing);

  if (!fs::create_directories(out)) throw mri::Error(out.string() + " exists already.");
  std::ofstream manifest(out / "manifest.csv");
  manifest << "id,path,mask\n";
  for (const nlohmann::json& exam : description.at("training")) {
    const fs::path image = task / exam.at("image").get<std::string>();
    manifest << std::quoted(image.stem().stem().string(), '"', '"') << ',' << std::quoted(image.string(), '"', '"')
             << ',' << std::quoted((task / exam.at("label").get<std::string>()).string(), '"', '"') << '\n';
  }
  manifest.close();

  mri::keep_freed_memory();
  mri::FitOptions options;
  options.data.segment = true;
  options.data.select = {"volume=1"};  // Some tasks hold several contrasts along a fourth axis.
  options.model.adjacent = true;
  options.prepare.size = std::stoi(argv[3]);
  if (argc > 4) options.learning.epochs = std::stoi(argv[4]);

  mri::ConsoleLog log;
  const mri::FitResult result = mri::fit(out / "manifest.csv", out / "run", options, log);
  for (size_t i = 0; i < result.labels.size(); ++i) {
    const std::string name = description.at("labels").at(result.labels[i]);
    if (result.scores[i]) std::cout << name << ": Dice " << *result.scores[i] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
