#pragma once

// A Unit's work on a GPU when it has no live statistics, in fewer passes over memory than libtorch's operations take.

#include "models/internal/fusion/fusion.h"

namespace mri {

bool can_fuse_on_device(const Fusion& fusion, const at::Tensor& input, const ConvShape& shape);

/// `weight` is in the input's precision, and `bias` in float32.
at::Tensor fused_on_device(const Fusion& fusion, const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, const ConvShape& shape, const Activation& activation);

}  // namespace mri
