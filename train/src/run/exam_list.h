#pragma once

// splits.csv: which exams a run used, and how to tell that they are still the same.

#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

std::string format_exam_list(const Dataset& dataset);

/// Without labels.
std::vector<Exam> read_exam_list(const std::filesystem::path& file);

/// Opens data with the patients that `run` split it by, if it has listed any.
OpenDataset with_stored_patients(OpenDataset open, const std::filesystem::path& run);

/// Throws an Error that names each exam in which `dataset` differs from the list in `file`. A run that took two
/// spellings for two patients gives `dataset` its own splits back first, with a warning.
void match_exam_list(const std::filesystem::path& file, Dataset& dataset, Log& log);

}  // namespace mri
