#pragma once

#include "mri/batching/plan.h"
#include "train/src/step/learner.h"
#include "train/src/step/trial.h"

namespace mri {

/// Whether training packs may take much filler: there are no live statistics, and a trial shows that filler leaves
/// the loss as it is. It warns if the trial fails. Either way the learner is left as it was.
bool ignores_filler(Learner& learner, BatchShape shape, const Hardware& hardware, Log& log);

}  // namespace mri
