#pragma once

#include "train/src/step/hardware.h"

namespace mri {

/// For LoaderOptions::features, where a frozen encoder sees the same slices in every epoch; else undefined. They are
/// computed once, and kept in the cache. `options` must have resolved defaults.
at::Tensor cached_features(const Dataset& dataset, FitOptions options, const Hardware& hardware, Log& log);

}  // namespace mri
