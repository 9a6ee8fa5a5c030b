#pragma once

#include <ATen/core/Tensor.h>

#include "train/src/run/model_file.h"

namespace mri {

/// From 0 to 1: the Dice that a stack's mask would have against masks drawn from its own `shares` [depth, 1 + classes,
/// size, size], as the mean over classes. Where folds, members or passes disagree, their mean shares say so.
double confidence_of(const at::Tensor& shares, const SavedModel& model);

}  // namespace mri
