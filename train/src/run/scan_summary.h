#pragma once

// What a model's training scans were like, so that predicting can tell when an exam is not.

#include "mri/volumes/dataset.h"

namespace mri {

/// Of a weight file's metadata.
inline constexpr const char* scan_summary_key = "training_scans";

/// Of the exams in `train`, as JSON: by series, its planes, whether it was ever missing, and the range of each measure.
std::string summarise_training_scans(const Dataset& dataset);

/// By exam, how it lies outside that summary, such as "sagittal slices, where training had axial". Empty if it does
/// not.
std::vector<std::string> compare_with_training_scans(const std::string& summary, const Dataset& dataset);

}  // namespace mri
