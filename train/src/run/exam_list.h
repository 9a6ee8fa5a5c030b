#pragma once

// splits.csv: which exams a run used, and how to tell that they are still the same.

#include "mri/volumes/dataset.h"

namespace mri {

std::string format_exam_list(const Dataset& dataset);

/// Throws an Error that names each exam in which `dataset` differs from the list in `file`.
void check_same_exams(const std::filesystem::path& file, const Dataset& dataset);

/// Says how many of `dataset`'s exams the run that wrote `file` has seen, by their scans.
std::vector<std::string> caveats_of_reuse(const std::filesystem::path& file, const Dataset& dataset);

}  // namespace mri
