#pragma once

#include "mri/train/fit.h"

namespace mri {

/// For the paragraph of methods: how the run's candidates learned.
std::string describe_learning(const FitOptions& options, const FitResult& result, bool is_focal);

}  // namespace mri
