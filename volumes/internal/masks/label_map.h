#pragma once

// Masks on a scan's own grid, and what can be measured of them.

#include <optional>

#include "mri/volumes/volume.h"

namespace mri {

struct LabelMap {
  Grid grid;
  std::vector<int16_t> values;  ///< axis 0 fastest; 0 is the background, and -1 not annotated
};

/// The indices of the first and the last voxel along each axis.
using Box = std::array<std::array<int64_t, 3>, 2>;

/// Around the voxels of `value`, or of any class. Nothing if there are none.
std::optional<Box> box_around(const LabelMap& map, std::optional<int> value = {});

/// Their mean indices, likewise.
std::optional<std::array<double, 3>> centre_of(const LabelMap& map, std::optional<int> value = {});

/// Whether voxels that share only an edge or a corner are joined.
enum class Joined { by_faces, by_corners };

/// The voxels of each connected component of a class, with the largest first.
std::vector<std::vector<int32_t>> find_pieces(const LabelMap& map, int value, Joined joined);

struct LesionCounts {
  int predicted = 0, truth = 0;
  int found = 0;  ///< pairs of one of each, whose intersection is at least half of their union
};
/// Of two maps on one grid. A lesion is joined by corners.
LesionCounts match_lesions(const LabelMap& predicted, const LabelMap& truth, int value);

/// Clears a class's pieces of fewer than `least` voxels, and with `but_largest` all but one. A piece is joined
/// through faces.
void remove_pieces(LabelMap& map, int value, int64_t least, bool but_largest);

struct SurfaceMatch {
  /// The higher of the 95th percentiles of the distances from each surface to the other. Empty if either has none.
  std::optional<double> hd95 = {};
  /// The share of both surfaces that is within the tolerance of the other. Empty if neither has one.
  std::optional<double> dice = {};
};

/// Of two maps on one grid, in its units of length. A surface is the voxels with a face on the outside, which an
/// unknown voxel is not.
SurfaceMatch match_surfaces(const LabelMap& first, const LabelMap& second, int value, double tolerance);

}  // namespace mri
