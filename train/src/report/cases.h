#pragma once

#include <c10/core/Device.h>

#include "train/src/report/sections.h"

namespace mri {

/// The validation exams that a run got most wrong, each with two pictures of its key slice.
Json worst_cases(const std::filesystem::path& run, const Dataset& dataset, const FitOptions& options, at::Device device,
                 Log& log);

}  // namespace mri
