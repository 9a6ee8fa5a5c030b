// Segments a task of the Medical Segmentation Decathlon (medicaldecathlon.com), as it comes. The tasks name no
// patients, so two cases of one person can land on both sides of the split.

#include <mri/base/console_log.h>
#include <mri/train/fit.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 4) throw mri::Error("Usage: sample_decathlon Task04_Hippocampus OUT SIZE [EPOCHS]");
  mri::keep_freed_memory();
  mri::FitOptions options;
  options.data.segment = true;
  options.prepare.size = std::stoi(argv[3]);
  if (argc > 4) options.learning.epochs = std::stoi(argv[4]);

  mri::ConsoleLog log;
  const mri::FitResult result = mri::fit(argv[1], std::filesystem::path(argv[2]) / "run", options, log);
  for (size_t i = 0; i < result.labels.size(); ++i) {
    if (result.scores[i]) std::cout << result.labels[i] << ": Dice " << *result.scores[i] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
