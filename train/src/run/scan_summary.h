#pragma once

// What a model's training scans were like, so that predicting can tell when an exam is not.

#include "mri/volumes/dataset.h"

namespace mri {

/// Of a weight file's metadata.
inline constexpr const char* scan_summary_key = "training_scans";
inline constexpr const char* covariate_summary_key = "training_covariates";

/// Of the exams in `train`, as JSON: by series, its planes, whether it was ever missing, the range of each measure, and
/// what tells it from the others.
std::string summarise_training_scans(const Dataset& dataset);

/// By exam, how it lies outside that summary, such as "sagittal slices, where training had axial". Empty if it does
/// not.
std::vector<std::string> compare_with_training_scans(const std::string& summary, const Dataset& dataset);

/// Likewise, for the range of each covariate that holds numbers.
std::string summarise_training_covariates(const Manifest& manifest);
std::vector<std::string> compare_with_training_covariates(const std::string& summary, const Manifest& manifest);

}  // namespace mri
