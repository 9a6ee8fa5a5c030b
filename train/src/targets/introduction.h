#pragma once

#include "mri/train/options.h"
#include "mri/volumes/dataset.h"

namespace mri {

/// Says what was found and how it will be augmented. Throws if it cannot be learned from.
void introduce_data(const Dataset& dataset, const FitOptions& options, Log& log);

}  // namespace mri
