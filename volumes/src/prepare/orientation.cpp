#include "volumes/src/prepare/orientation.h"

#include <cmath>
#include <utility>

namespace mri {
namespace {

// One way along one of the RAS axes.
struct Direction {
  int axis;
  double sign;
};
constexpr Direction right{0, 1}, left{0, -1}, back{1, -1}, head{2, 1}, feet{2, -1};

std::array<Direction, 3> directions_of(Plane plane) {
  if (plane == Plane::axial) return {left, back, head};
  if (plane == Plane::coronal) return {left, feet, back};
  return {back, feet, right};
}

}  // namespace

Orientation orient(const Grid& grid, int slice_axis) {
  Orientation result{{slice_axis == 0 ? 1 : 0, slice_axis == 2 ? 1 : 2, slice_axis}};
  if (grid.has_orientation) result.plane = grid.plane(slice_axis);
  if (result.plane == Plane::unknown) {
    // An array is indexed [row, column]; the other formats put the column first.
    if (grid.slice_axis == 0) std::swap(result.axes[0], result.axes[1]);
    return result;
  }

  const std::array<Direction, 3> wanted = directions_of(result.plane);
  const std::array<double, 3> spacing = grid.spacing();
  const auto cosine = [&](int axis, Direction way) {
    return way.sign * grid.affine.at(way.axis).at(axis) / spacing.at(axis);
  };
  const auto agreement = [&](int columns, int rows) {
    return std::abs(cosine(columns, wanted[0])) + std::abs(cosine(rows, wanted[1]));
  };
  if (agreement(result.axes[1], result.axes[0]) > agreement(result.axes[0], result.axes[1])) {
    std::swap(result.axes[0], result.axes[1]);
  }
  for (size_t role = 0; role < 3; ++role) result.reversed[role] = cosine(result.axes[role], wanted[role]) < 0;
  return result;
}

}  // namespace mri
