#pragma once

// Augmentation that imitates scanners and anatomy. The host draws every number, so it reads nothing back.

#include "base/internal/random.h"
#include "mri/batching/augment.h"
#include "mri/batching/batch.h"

namespace mri {

/// One stack of a batch, and the key to its draws.
struct StackDraw {
  int64_t first, count;
  uint64_t key;
  double thickness;  ///< of a slice, in pixels
};

class Artefacts {
 public:
  /// With `channels_differ`, each channel is a series with artefacts of its own. All share the warp.
  Artefacts(const AugmentOptions& options, bool channels_differ, int64_t size, at::Device device);

  /// Changes the slices and any masks in place.
  void operator()(const Batch& batch, const std::vector<StackDraw>& stacks) const;

 private:
  void warp(const at::Tensor& slices, const at::Tensor& masks, Random& random) const;
  void tilt(const at::Tensor& slices, const at::Tensor& masks, double thickness, Random& random) const;
  void degrade(const at::Tensor& slices, Random& random) const;

  AugmentOptions options_;
  bool channels_differ_;
  at::Tensor places_;  // of the pixels along a side, from -1 to 1; undefined if there is nothing to do
  at::Tensor noise_;   // [any, size, size]
};

}  // namespace mri
