#pragma once

#include <c10/core/Device.h>

#include "mri/train/fit.h"

namespace mri {

/// As the public write_report(), with the run's data at hand. A want of memory can kill the process as it draws, so the
/// page is written without pictures first, and `before_pictures` is the time to mark the run finished.
std::filesystem::path write_report(const std::filesystem::path& run, const Dataset& dataset, const FitOptions& options,
                                   at::Device device, Log& log, const std::function<void()>& before_pictures = {});

}  // namespace mri
