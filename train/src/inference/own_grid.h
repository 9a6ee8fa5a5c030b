#pragma once

// From what a network gives for a prepared stack to a mask on its scan's own grid.

#include <ATen/core/Tensor.h>

#include "mri/volumes/cache.h"
#include "volumes/internal/masks/label_map.h"

namespace mri {

struct PredictedMask {
  LabelMap map;
  std::vector<std::vector<float>> probabilities = {};  ///< by class, in the order of the map; only if asked for
  bool reaches_edge = false;                           ///< of a field that shows only part of the scan
  std::vector<int64_t> removed = {};                   ///< by class, the voxels of the pieces that were cleared
  double confidence = 0;
};

/// Interpolates `shares` [depth, 1 + classes, size, size] and then takes the likeliest of `values`. What the network
/// did not see is background. With any `regions`, as members_of() gives them, the class must first agree with those.
PredictedMask on_own_grid(const at::Tensor& shares, const CachedStack& stack, const std::vector<int>& values,
                          bool with_probabilities, const at::Tensor& regions);

/// Gives each voxel the nearest of `classes` [depth, size, size], which number `values` from 1.
LabelMap nearest_on_own_grid(const at::Tensor& classes, const CachedStack& stack, const std::vector<int>& values);

}  // namespace mri
