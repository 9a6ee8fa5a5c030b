#pragma once

// Where each option applies. One that the user gave and that would be ignored is warned of by name.

#include "mri/base/log.h"
#include "mri/train/config.h"
#include "mri/train/extensions.h"
#include "mri/volumes/manifest.h"

namespace mri {

/// Sets those that do not apply back to their defaults, so that a run records only what it used.
void drop_ignored(FitOptions& options, const Choices& choices, Log& log);
/// Likewise, for what only the data can tell.
void drop_ignored(FitOptions& options, const Manifest& data, Log& log);

/// Refuses or replaces what cannot go with a program's own parts.
void restrict_to_extensions(FitOptions& options, const Extensions& extensions, Log& log);

/// Gives `trained` what the user asks of masks in place of the run's. Refuses what the model cannot do.
void override_for_predicting(PredictOptions& options, FitOptions& trained);

/// `trained` are the options in the model's weights.
void warn_of_ignored(PredictOptions options, const FitOptions& trained, const Choices& choices, Log& log);

}  // namespace mri
