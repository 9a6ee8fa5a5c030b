#pragma once

// Slices as people look at them. A picture is [height, width, 3] float32 from 0 to 1, on the host.

#include <ATen/core/Tensor.h>

#include <string>

#include "mri/volumes/cache.h"

namespace mri {

/// [size, size] from 0 to 1.
at::Tensor greys_of(const CachedStack& stack, int64_t slice);
/// Enlarged to at least 224 pixels a side.
at::Tensor draw_slice(const CachedStack& stack, int64_t slice);
/// `heat` is [size, size] from 0 to 1.
at::Tensor with_heat(const at::Tensor& picture, const at::Tensor& heat);
std::string as_png(const at::Tensor& picture);

}  // namespace mri
