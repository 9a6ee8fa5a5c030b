#pragma once

#include <ATen/core/Tensor.h>

namespace mri {

/// Clears each piece of `classes` [slices, height, width] int64 that has fewer than `least` voxels, by slice or for
/// all. A piece is of one class and one stack, and joined through faces. The masks stay on their device; only counts
/// and flags are read back.
at::Tensor remove_small_components(const at::Tensor& classes, const at::Tensor& owners, const at::Tensor& least);

}  // namespace mri
