#pragma once

// A run's predictions.csv, read with what its folder knows about it.

#include "mri/train/fit.h"
#include "mri/train/segment.h"

namespace mri {

/// Whether the validation exams decide which epoch is kept, or when training stops.
bool validation_chooses_epoch(const LearningOptions& learning);

/// The caveats that `options` give each validation exam. In a table of `all_folds`, none is calibrated on itself.
std::vector<std::string> validation_caveats(const FitOptions& options, bool all_folds);

/// As read_predictions(). A run's own table also gets the run's rules for thresholds, its caveats if it lists none, and
/// the way to a fair figure.
Predictions read_results(const std::filesystem::path& file, const std::vector<std::string>& by = {});

/// Throws if a run keeps, or may come to keep, a file of its own there. `option` is the one that names it.
void check_not_of_a_run(const std::filesystem::path& file, std::string_view option);

/// Sets the scores, the caveats and the count of test exams from the run's files.
void score_run(const std::filesystem::path& run, const FitOptions& options, FitResult& result);

}  // namespace mri
