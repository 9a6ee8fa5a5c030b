#pragma once

#include <array>

#include "mri/volumes/volume.h"

namespace mri {

/// Which of a file's axes become a prepared stack's columns, rows and slices, in that order.
struct Orientation {
  std::array<int, 3> axes{};
  std::array<bool, 3> reversed{};
  Plane plane = Plane::unknown;
};

/// The nearest that swapping and reversing axes comes to the orientation in plane.h.
Orientation orient(const Grid& grid, int slice_axis);

}  // namespace mri
