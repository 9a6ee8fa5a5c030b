#include "train/src/run/predictions.h"

#include <fmt/format.h>

#include <cmath>
#include <fstream>

#include "mri/volumes/error.h"
#include "volumes/src/support/files.h"
#include "volumes/src/tables/csv.h"

namespace mri {

namespace fs = std::filesystem;

Predictions predictions_of(const Manifest& manifest, const PassFigures& pass) {
  Predictions predictions{manifest.labels, {}, {}};
  for (const auto& [exam, logits] : pass.logits) {
    predictions.exams.push_back(manifest.exams[exam]);
    predictions.logits.push_back(logits);
  }
  return predictions;
}

void write_predictions(const fs::path& file, const Predictions& predictions) {
  std::string table = "id,patient,fold";
  for (const std::string& label : predictions.labels) {
    for (const char* suffix : {"_true", "_logit", "_prob"}) table += "," + csv_cell(label + suffix);
  }
  for (size_t row = 0; row < predictions.exams.size(); ++row) {
    const Exam& exam = predictions.exams[row];
    table += fmt::format("\n{},{},0", csv_cell(exam.id), csv_cell(exam.patient));
    for (size_t label = 0; label < predictions.labels.size(); ++label) {
      const double logit = predictions.logits[row][label];
      const float truth = exam.labels[label];
      table +=
          fmt::format(",{},{},{}", std::isnan(truth) ? "" : fmt::to_string(truth), logit, 1 / (1 + std::exp(-logit)));
    }
  }
  std::error_code reported_by_the_write;
  fs::create_directories(file.parent_path(), reported_by_the_write);
  write_file(file, {table, "\n"});
}

void check_predictions_target(const fs::path& file) {
  if (!fs::exists(file) || (fs::is_regular_file(file) && fs::is_empty(file))) return;
  std::string header(4096, ' ');
  if (fs::is_regular_file(file)) std::ifstream(file).read(header.data(), std::ssize(header));
  const bool ours = header.starts_with("id,patient,fold,") && header.find("_logit") != std::string::npos;
  if (!ours)
    throw Error(fmt::format("{} exists and is not a table of predictions. Choose another --out.", file.string()));
  if (file.filename() == "predictions.csv" && fs::exists(file.parent_path() / "metrics.jsonl")) {
    throw Error(fmt::format("{} holds a run's validation results. Choose another --out.", file.string()));
  }
}

}  // namespace mri
