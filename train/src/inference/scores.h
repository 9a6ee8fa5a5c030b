#pragma once

#include "train/internal/targets/outcome_metadata.h"
#include "train/src/inference/loaded_run.h"
#include "train/src/targets/calibration_metadata.h"

namespace mri {

/// The labels, outcomes, series and covariates of a model, without exams.
Manifest manifest_of(const FitOptions& trained);

/// From the outputs of a run's models to calibrated probabilities, calls and outcomes.
class Scorer {
 public:
  Scorer(const LoadedRun& run, Log& log);

  /// `logits` are [models, exams, outputs], for the exams in that `order`.
  [[nodiscard]] Predictions decode(const NewExams& exams, const at::Tensor& logits, const std::vector<int>& order,
                                   Log& log) const;

 private:
  std::vector<StoredCalibration> calibrations_;
  std::vector<StoredOutcomes> outcomes_;
  std::vector<std::optional<double>> thresholds_;
};

}  // namespace mri
