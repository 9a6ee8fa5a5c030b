#pragma once

// The arithmetic of one output pixel, shared by the CUDA kernel and the CPU's.

#include <cstdint>

#include "device/internal/cuda/host_device.h"

namespace mri {

/// How a cached slice becomes the network's input: outside + warp(stored * scale + offset).
struct SliceTransform {
  /// From output to source, in coordinates that run from -1 to 1 across the slice: affine_grid's theta.
  float xx = 1, xy = 0, x0 = 0;
  float yx = 0, yy = 1, y0 = 0;
  float scale = 0, offset = 0;
  float outside = 0;
};

constexpr int64_t slice_transform_floats = sizeof(SliceTransform) / sizeof(float);

/// A cached slice's scaled values, and 0 beyond its edge.
template <class Stored>
struct StoredSlice {
  const Stored* voxels;
  int size;
  float scale, offset;

  MRI_HOST_DEVICE float operator()(int x, int y) const {
    const bool inside = x >= 0 && y >= 0 && x < size && y < size;
    return inside ? static_cast<float>(voxels[y * size + x]) * scale + offset : 0.0F;
  }
};

MRI_HOST_DEVICE inline float clamp_to_border(float position, float side) {
  const float above = position > -1.0F ? position : -1.0F;
  return above < side ? above : side;
}

/// Bilinear sampling, as grid_sample with zero padding does it. `source` is asked for -1 to size + 1.
template <class Source>
MRI_HOST_DEVICE inline float warp_pixel(const SliceTransform& transform, const Source& source, int size, int x, int y) {
  const auto side = static_cast<float>(size);
  const float centre = 0.5F * (side - 1.0F);
  const float u = static_cast<float>(x) - centre;
  const float v = static_cast<float>(y) - centre;
  const float from_x =
      clamp_to_border(transform.xx * u + transform.xy * v + (transform.x0 * 0.5F * side + centre), side);
  const float from_y =
      clamp_to_border(transform.yx * u + transform.yy * v + (transform.y0 * 0.5F * side + centre), side);
  // Truncation is the floor once the value is not negative.
  const int left = static_cast<int>(from_x + 1.0F) - 1;
  const int top = static_cast<int>(from_y + 1.0F) - 1;
  const float across = from_x - static_cast<float>(left);
  const float down = from_y - static_cast<float>(top);
  const float upper = source(left, top) * (1.0F - across) + source(left + 1, top) * across;
  const float lower = source(left, top + 1) * (1.0F - across) + source(left + 1, top + 1) * across;
  return transform.outside + upper * (1.0F - down) + lower * down;
}

}  // namespace mri
