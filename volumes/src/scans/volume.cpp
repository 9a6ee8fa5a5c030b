#include "mri/volumes/volume.h"

#include <algorithm>

#include "volumes/src/scans/vector3.h"

namespace mri {

using scans::column;

std::array<double, 3> Grid::spacing() const {
  return {scans::length(column(affine, 0)), scans::length(column(affine, 1)), scans::length(column(affine, 2))};
}

int Grid::likely_slice_axis() const {
  if (slice_axis) return *slice_axis;
  constexpr double clearly = 1.25;
  const std::array<double, 3> steps = spacing();
  if (steps[0] > clearly * std::max(steps[1], steps[2])) return 0;
  return steps[1] > clearly * std::max(steps[0], steps[2]) ? 1 : 2;
}

Plane Grid::plane(int axis) const {
  if (!has_orientation) return Plane::unknown;
  const auto [x, y, z] = scans::cross(column(affine, (axis + 1) % 3), column(affine, (axis + 2) % 3));
  if (std::abs(z) >= std::max(std::abs(x), std::abs(y))) return Plane::axial;
  return std::abs(y) >= std::abs(x) ? Plane::coronal : Plane::sagittal;
}

std::array<int64_t, 3> Volume::strides() const {
  if (last_axis_fastest) return {grid.shape[1] * grid.shape[2], grid.shape[2], 1};
  return {1, grid.shape[0], grid.shape[0] * grid.shape[1]};
}

std::vector<float> Volume::values() const {
  std::vector<float> real =
      std::visit([](const auto& stored) { return std::vector<float>(stored.begin(), stored.end()); }, voxels);
  if (rescales.empty()) return real;
  const size_t run = rescales.size() == 1 ? real.size() : static_cast<size_t>(strides()[2]);
  for (size_t start = 0; start < real.size(); start += run) {
    const auto [slope, intercept] = rescales[start / run % rescales.size()];
    for (size_t i = start; i < start + run; ++i) real[i] = static_cast<float>(real[i] * slope + intercept);
  }
  return real;
}

}  // namespace mri
