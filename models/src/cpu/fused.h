#pragma once

// A Unit's work on a CPU, in fewer passes over memory than libtorch's separate operations take.

#include "models/internal/layers/layers.h"
#include "models/src/cpu/kernels.h"

namespace mri::cpu {

inline constexpr auto channels_last = at::MemoryFormat::ChannelsLast;

inline MapShape shape_of(at::IntArrayRef sizes) { return {sizes[2], sizes[3], sizes[1]}; }

bool can_fuse(const at::Tensor& input, const ConvShape& shape);

/// BatchNorm with the statistics of `convolved`, then the activation. Updates the running statistics.
at::Tensor normalise_and_activate(const at::Tensor& convolved, const BatchNorm& norm, const Activation& activation);

/// Adds `bias`, then the activation.
at::Tensor shift_and_activate(const at::Tensor& convolved, const at::Tensor& bias, const Activation& activation);

/// conv2d with a faster backward pass. If `maybe_sparse`, that counts the nonzero gradients, and visits only them when
/// there are few enough.
at::Tensor convolve(const at::Tensor& input, const at::Tensor& weight, const ConvShape& shape, bool maybe_sparse);

}  // namespace mri::cpu
