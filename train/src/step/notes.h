#pragma once

// What a trainer says when it starts.

#include "mri/train/options.h"

namespace mri {

std::string model_note(const FitOptions& options, int64_t parameters);
std::string batching_note(const Planner& planner, const FitOptions& options, bool resident);

}  // namespace mri
