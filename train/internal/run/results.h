#pragma once

// What a run's folder knows about its tables.

#include "mri/train/fit.h"
#include "mri/train/score.h"

namespace mri {

/// The caveats that `options` give each validation exam. In a table of `all_folds`, none is calibrated on itself.
std::vector<std::string> validation_caveats(const FitOptions& options, bool all_folds);

/// Gives those to a table that lists none, and adds the way to a fair figure.
void complete_caveats(const std::filesystem::path& run, const FitOptions& options, bool all_folds,
                      const std::vector<Exam>& exams, ExamNotes& notes, std::vector<std::string>& caveats);

int count_test_exams(const std::filesystem::path& run);

/// Throws if a run keeps, or may come to keep, a file of its own there. `option` is the one that names it.
void check_not_of_a_run(const std::filesystem::path& file, std::string_view option);

}  // namespace mri
