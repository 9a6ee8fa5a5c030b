#pragma once

#include <c10/core/Device.h>

#include "mri/train/fit.h"

namespace mri {

/// As the public write_report(), with the run's data at hand.
std::filesystem::path write_report(const std::filesystem::path& run, const Dataset& dataset, const FitOptions& options,
                                   at::Device device, Log& log);

}  // namespace mri
