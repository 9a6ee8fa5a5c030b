#pragma once

#include <ATen/core/Tensor.h>

namespace mri {

/// From [n, channels, h, w] to three times the channels: the maps of the slice `reach` before, a slice's own, and those
/// of the slice `reach` after, with zeros beyond the edge of its stack. A 2D convolution of this is a 3D one, three
/// slices deep, that stops at each stack's edge.
at::Tensor between_neighbours(const at::Tensor& maps, const at::Tensor& owners, int64_t reach);

}  // namespace mri
