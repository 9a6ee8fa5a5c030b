#pragma once

#include <optional>

#include "mri/volumes/plane.h"

namespace mri {

/// How a slice reaches `size` pixels when no spacing is given.
enum class Fit {
  scale,  ///< scale it to fit, keeping its proportions
  crop,   ///< take its centre
};

/// How a stack as read becomes the network's input. Depth is never changed.
struct PrepareOptions {
  int size = 224;                 ///< pixels a side
  std::optional<double> spacing;  ///< millimetres a pixel: resample, then crop or pad
  Fit fit = Fit::scale;
  std::optional<int> slice_axis;       ///< 0, 1 or 2, in the file's own order of axes
  Plane slice_plane = Plane::unknown;  ///< if known: cut every stack along the axis that comes nearest to this plane
};

}  // namespace mri
