#pragma once

// Masks on a scan's own grid, and what can be measured of them.

#include <optional>

#include "mri/volumes/volume.h"

namespace mri {

struct LabelMap {
  Grid grid;
  std::vector<int16_t> values;  ///< axis 0 fastest; 0 is the background
};

/// The indices of the first and the last voxel along each axis.
using Box = std::array<std::array<int64_t, 3>, 2>;

/// Around the voxels of `value`, or of any class. Nothing if there are none.
std::optional<Box> box_around(const LabelMap& map, std::optional<int> value = {});

/// Their mean indices, likewise.
std::optional<std::array<double, 3>> centre_of(const LabelMap& map, std::optional<int> value = {});

/// Clears a class's pieces of fewer than `least` voxels, and with `but_largest` all but one. A piece is joined
/// through faces.
void remove_pieces(LabelMap& map, int value, int64_t least, bool but_largest);

struct SurfaceMatch {
  /// The higher of the 95th percentiles of the distances from each surface to the other. Empty if either has no voxel.
  std::optional<double> hd95 = {};
  /// The share of both surfaces that is within the tolerance of the other. Empty if neither has a voxel.
  std::optional<double> dice = {};
};

/// Of two maps on one grid, in its units of length. A surface is the voxels with a face on the outside.
SurfaceMatch match_surfaces(const LabelMap& first, const LabelMap& second, int value, double tolerance);

}  // namespace mri
