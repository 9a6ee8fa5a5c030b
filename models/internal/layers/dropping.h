#pragma once

// Dropout and stochastic depth. They draw from Batch::draws, so they are the same on any device and in any batch.

#include "mri/batching/batch.h"

namespace mri {

enum class Dropped { features, blocks };

/// [slices, chances] float32: 0 with each of those chances, and else what keeps the mean at 1. The slices of a stack
/// share their draws.
at::Tensor draw_gains(const Batch& batch, const at::Tensor& chances, Dropped what);

/// A residual block's branch, [n, ...], times its column of `gains` if there are any.
at::Tensor with_gain(const at::Tensor& branch, const at::Tensor& gains, size_t block);

}  // namespace mri
