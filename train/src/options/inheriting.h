#pragma once

// What predicting takes from a run's options.

#include "mri/train/options.h"

namespace mri {

/// Gives each layout option that the user did not give the value that it has in `run`.
void inherit_layout(PredictOptions& options, DataOptions run);

/// The targets, series and covariates, which no user may change.
void inherit_targets(DataOptions& options, const DataOptions& learned);

}  // namespace mri
