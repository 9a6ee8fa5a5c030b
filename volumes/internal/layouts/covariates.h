#pragma once

#include "mri/volumes/manifest.h"

namespace mri {

inline constexpr size_t most_categories = 64;

/// Those that the options name, with the categories that they give them.
std::vector<Covariate> declared_covariates(const DataOptions& options);
/// The reverse: sets `covariates` and `categories`.
void declare_covariates(const std::vector<Covariate>& covariates, DataOptions& options);

/// What a head sees. For each covariate: its number, or a 0 or 1 for each category, and then whether it is missing.
/// Where it is missing, the others are NaN.
std::vector<float> covariate_inputs(const std::vector<Covariate>& covariates, const Exam& exam);
int64_t count_covariate_inputs(const std::vector<Covariate>& covariates);

}  // namespace mri
