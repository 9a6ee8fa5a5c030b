#pragma once

#include "volumes/src/prepare/nearest.h"

namespace mri {

/// A mask on another grid, axis 0 fastest.
struct CarriedLabels {
  std::vector<int16_t> values;
  std::vector<int> thickened = {};  ///< classes too thin for the new voxels, which took each one that they touch
  std::vector<int> lost = {};       ///< classes that are gone all the same
  int64_t labelled = 0;             ///< voxels of the mask
  int64_t outside = 0;              ///< those of them that lie beyond the new grid
  double furthest = 0;              ///< by how much, in the mask's units of length
};

/// By nearest values, except for classes that would mostly vanish. With `slice_by_slice`, the slices of both grids are
/// the same, and a class must survive on each. `labels` holds int16_t, of which those above 0 are classes.
CarriedLabels carry_labels(const Volume& labels, const Shape& shape, const Eigen::Matrix4d& to_labels,
                           bool slice_by_slice);

}  // namespace mri
