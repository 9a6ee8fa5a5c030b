#pragma once

// A Unit's work on a CPU, in fewer passes over memory than libtorch's separate operations take.

#include "models/src/layers.h"

namespace mri::cpu {

inline constexpr auto channels_last = at::MemoryFormat::ChannelsLast;

bool can_fuse(const at::Tensor& input, const ConvShape& shape);

/// BatchNorm with the statistics of `convolved`, then the activation. Updates the running statistics.
at::Tensor normalise_and_activate(const at::Tensor& convolved, const BatchNorm& norm, const Activation& activation);

/// Adds `bias`, then the activation.
at::Tensor shift_and_activate(const at::Tensor& convolved, const at::Tensor& bias, const Activation& activation);

/// conv2d, with a backward pass that visits only the nonzero gradients when there are few enough.
at::Tensor convolve_for_sparse_gradient(const at::Tensor& input, const at::Tensor& weight, const ConvShape& shape);

}  // namespace mri::cpu
