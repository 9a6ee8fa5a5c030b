#pragma once

#include <cstdint>
#include <vector>

#include "device/internal/cuda/warp_pixel.h"

namespace mri {

/// Renders slices of one size on one thread, each in a single pass that stays in the cache.
class SliceRenderer {
 public:
  explicit SliceRenderer(int size);

  /// `Stored` is uint8_t or int16_t; `Out` is float, or uint16_t for the bits of bfloat16.
  template <class Stored, class Out>
  void operator()(const Stored* stored, const SliceTransform& transform, Out* out);

 private:
  int size_;
  std::vector<float> framed_;
};

}  // namespace mri
