#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mri/train/options.h"
#include "mri/volumes/log.h"

namespace mri {

struct Predictions {
  std::vector<std::string> labels;
  std::vector<Exam> exams;                 ///< in the order of the data
  std::vector<std::vector<float>> logits;  ///< by exam, then by label
};

/// `run` is a run folder, whose best weights are used, or one of its weight files. `data` may be a single scan.
Predictions predict(const std::filesystem::path& run, const std::filesystem::path& data, PredictOptions options,
                    Log& log);

/// As a run's predictions.csv.
void write_predictions(const std::filesystem::path& file, const Predictions& predictions);

/// Throws unless `file` is new, or a table of predictions outside a run folder, which writing may replace.
void check_predictions_target(const std::filesystem::path& file);

struct LabelScore {
  std::string label;
  int positives = 0;
  int negatives = 0;
  std::optional<double> auc;  ///< empty when a class is absent
  /// A 95% interval: DeLong's on the logit scale, or a bootstrap over patients if any has several exams. Empty where
  /// the exams show no spread, as when the AUC is 1.
  std::optional<double> auc_low;
  std::optional<double> auc_high;
};

/// Exams whose label is unknown are left out.
std::vector<LabelScore> score(const Predictions& predictions);

}  // namespace mri
