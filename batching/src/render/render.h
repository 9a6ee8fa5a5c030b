#pragma once

#include <ATen/core/Tensor.h>

#include "mri/base/log.h"

namespace mri {

/// Gathers `rows` [n] of `store` [any, size, size] (uint8 or int16), applies `transforms` [n, SliceTransform] and
/// returns [n, 1, size, size] in `precision`. All tensors are on one device.
using Render = at::Tensor (*)(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                              at::ScalarType precision);

/// In libtorch's own operations, for any device.
at::Tensor render_plain(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                        at::ScalarType precision);

/// Moves `masks` [n, size, size] as `transforms` move their slices, taking the nearest class; 0 comes in from outside.
at::Tensor warp_masks(const at::Tensor& masks, const at::Tensor& transforms);

/// Our single-pass kernel for the device, or render_plain where there is none.
Render fused_render(at::Device device);

/// `candidate` if it agrees with render_plain on a test picture like `store`'s; else render_plain, with a warning.
Render checked_render(Render candidate, const at::TensorOptions& store, int size, at::ScalarType precision, Log& log);

}  // namespace mri
