#pragma once

#include "mri/train/fit.h"
#include "train/src/hardware.h"

namespace mri {

/// The steps before a Trainer: resolves `options`, chooses the hardware, opens the data and says what it found.
std::pair<Dataset, Hardware> prepare_fit(const std::filesystem::path& data, FitOptions& options, Log& log);

/// fit() from there on.
FitResult train_run(const Dataset& dataset, const FitOptions& options, const Hardware& hardware,
                    const std::filesystem::path& data, const std::filesystem::path& out, Log& log);

}  // namespace mri
