#pragma once

#include <array>
#include <cmath>

#include "mri/volumes/volume.h"

// The little geometry that the readers need. Eigen would double the time they take to compile.

namespace mri::scans {

using Vector3 = std::array<double, 3>;

inline Vector3 operator+(const Vector3& a, const Vector3& b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }
inline Vector3 operator-(const Vector3& a, const Vector3& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }
inline Vector3 operator*(const Vector3& a, double factor) { return {a[0] * factor, a[1] * factor, a[2] * factor}; }
inline double dot(const Vector3& a, const Vector3& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double length(const Vector3& a) { return std::sqrt(dot(a, a)); }
inline Vector3 unit(const Vector3& a) { return a * (1 / length(a)); }
inline Vector3 cross(const Vector3& a, const Vector3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

/// Between RAS and the LPS of DICOM and ITK, either way.
inline Vector3 swap_ras_lps(const Vector3& a) { return {0 - a[0], 0 - a[1], a[2]}; }

/// The step along an axis, or for `index` 3 the first voxel's position.
inline Vector3 column(const Affine& affine, int index) {
  return {affine[0][index], affine[1][index], affine[2][index]};
}

/// How many steps along each axis add up to `offset`.
inline Vector3 in_steps(const Affine& affine, const Vector3& offset) {
  const Vector3 i = column(affine, 0);
  const Vector3 j = column(affine, 1);
  const Vector3 k = column(affine, 2);
  return Vector3{dot(offset, cross(j, k)), dot(offset, cross(k, i)), dot(offset, cross(i, j))} *
         (1 / dot(i, cross(j, k)));
}

inline Affine affine_from(const std::array<Vector3, 4>& columns) {
  Affine affine{};
  for (int row = 0; row < 3; ++row) {
    for (int index = 0; index < 4; ++index) affine[row][index] = columns[index][row];
  }
  return affine;
}

inline Affine diagonal_affine(const Vector3& spacing) {
  return {{{spacing[0], 0, 0, 0}, {0, spacing[1], 0, 0}, {0, 0, spacing[2], 0}}};
}

/// Whether its entries are of an earthly size and its axes span space.
inline bool is_usable(const Affine& affine) {
  for (int index = 0; index < 4; ++index) {
    const double size = length(column(affine, index));
    if (!(size < 1e7) || (index < 3 && size < 1e-7)) return false;
  }
  return std::abs(dot(cross(unit(column(affine, 0)), unit(column(affine, 1))), unit(column(affine, 2)))) > 1e-3;
}

}  // namespace mri::scans
