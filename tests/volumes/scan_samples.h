#pragma once

#include "mri/volumes/volume.h"

namespace mri::testing {

/// A small sagittal stack with axis 0 fastest, whose voxels count up from -20.
inline Volume sample_stack(std::array<int64_t, 3> shape = {5, 4, 3}) {
  Volume volume;
  volume.grid.shape = shape;
  volume.grid.affine = {{{0, 0, 3, -10}, {-0.5, 0, 0, 20}, {0, -0.75, 0, 30}}};
  volume.grid.has_orientation = volume.grid.has_spacing = true;
  std::vector<int16_t> voxels(volume.grid.voxel_count());
  int16_t next = -20;
  for (int16_t& voxel : voxels) voxel = next++;
  volume.voxels = voxels;
  return volume;
}

}  // namespace mri::testing
