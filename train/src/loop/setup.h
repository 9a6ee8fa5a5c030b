#pragma once

// The first half of a run's plan: all that needs no data.

#include "mri/train/extensions.h"
#include "train/src/step/hardware.h"

namespace mri {

struct Setup {
  FitOptions options;  ///< with_defaults(), and with the hardware's choices
  Hardware hardware;
};

/// Warns of the options that do not apply, unless they are those of a run that `resumes`.
Setup set_up(FitOptions asked, bool resumes, const ProcessGroup& group, Log& log, const Extensions& extensions = {});

}  // namespace mri
