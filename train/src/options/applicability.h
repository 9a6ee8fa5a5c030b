#pragma once

// Where each option applies. One that the user gave and that would be ignored is warned of by name.

#include "mri/base/log.h"
#include "mri/volumes/manifest.h"
#include "train/internal/options/options.h"

namespace mri {

/// With those that do not apply back at their defaults, so that a run records only what it used.
FitOptions without_ignored(FitOptions options, const Choices& choices, Log& log);

/// Likewise, for what only the data can tell.
FitOptions without_ignored(FitOptions options, const Manifest& data, Log& log);

/// `trained` are the options in the model's weights.
void warn_of_ignored(PredictOptions options, const FitOptions& trained, const Choices& choices, Log& log);

}  // namespace mri
