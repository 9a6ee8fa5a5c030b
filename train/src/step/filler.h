#pragma once

#include "mri/batching/plan.h"
#include "train/src/step/learner.h"
#include "train/src/step/trial.h"

namespace mri {

/// A step with masks has so few exams that none can close its gap. Their filler repeats their own slices, so any
/// live BatchNorm sees much the same.
inline constexpr double most_filler_with_masks = 0.7;

/// The lowest slice budget, from that of `options` up, at which 19 in 20 such steps fill up to one shape.
int budget_for_one_shape(const std::vector<ExamDepth>& depths, PlanOptions options);

/// Whether training packs may take much filler: there are no live statistics, and a trial shows that filler leaves
/// the loss as it is. It warns if the trial fails. Either way the learner is left as it was.
bool ignores_filler(Learner& learner, BatchShape shape, const Hardware& hardware, Log& log);

}  // namespace mri
