#pragma once

#include "train/src/run/model_file.h"
#include "train/src/step/evaluation.h"
#include "train/src/targets/targets.h"

namespace mri {

/// How to predict one exam again, just as it was scored.
struct Repetition {
  std::function<const std::vector<SavedModel>&(const Exam&)> models_for;
  Evaluation evaluation;  ///< as one_by_one() gives it
  at::ScalarType precision_of_masks;
  std::optional<double> memory_gb;
};

/// The exams of `tables` that were predicted worst, and for masks some typical ones, as Section::cases.
Json worst_cases(const RunTables& tables, const Dataset& dataset, const Repetition& repetition, Log& log);

}  // namespace mri
