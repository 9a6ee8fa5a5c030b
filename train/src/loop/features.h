#pragma once

#include "mri/models/classifier.h"
#include "train/src/step/run_plan.h"

namespace mri {

/// For LoaderOptions::features, if the plan is on features; else undefined. They are computed once, and kept in the
/// cache.
at::Tensor cached_features(const Dataset& dataset, const RunPlan& plan, Log& log);

/// Likewise for any model, anew. Test exams get zeros.
at::Tensor compute_features(Classifier& model, const Dataset& dataset, const RunPlan& plan, Log& log);

}  // namespace mri
