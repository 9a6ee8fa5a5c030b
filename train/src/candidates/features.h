#pragma once

#include "train/src/step/hardware.h"
#include "train/src/step/model_plan.h"

namespace mri {

/// As LoaderOptions::features, on the host, for a plan that is on features. They are computed once, and kept in the
/// cache. Test exams get zeros.
at::Tensor cached_features(const Dataset& dataset, const ModelPlan& plan, const Hardware& hardware, Log& log);

}  // namespace mri
