#pragma once

#include "train/src/step/hardware.h"
#include "train/src/step/model_plan.h"

namespace mri {

/// On the host. Test exams get zeros.
struct FrozenFeatures {
  at::Tensor by_slice;  ///< as LoaderOptions::features
  at::Tensor focal;     ///< [exams, series, any], each summed over its stack
};

/// For a plan that is on features. They are computed once, and kept in the cache.
FrozenFeatures cached_features(const Dataset& dataset, const ModelPlan& plan, const Hardware& hardware, Log& log);

}  // namespace mri
