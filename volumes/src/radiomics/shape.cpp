// IBSI's morphology, from a marching-cubes mesh at half height and from the voxels' covariance.

#include <Eigen/Eigenvalues>
#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <span>

#include "volumes/src/radiomics/region.h"

namespace mri {
namespace {

using Eigen::Vector3d;
using Triangle = std::array<Vector3d, 3>;

Vector3d corner_of_cube(int corner) {
  return Eigen::Vector3i(corner & 1, (corner >> 1) & 1, corner >> 2).cast<double>();
}

Vector3d area_vector(const Triangle& corners) { return (corners[1] - corners[0]).cross(corners[2] - corners[0]) / 2; }

// The surface's way across a cube's faces: for each edge that it cuts, as its two corners, the next one.
std::map<std::pair<int, int>, std::pair<int, int>> cuts_of_cube(int inside) {
  std::map<std::pair<int, int>, std::pair<int, int>> next;
  for (int face = 0; face < 6; ++face) {
    const int axis = face / 2, base = (face % 2) << axis;
    const int first = 1 << ((axis + 1 + face % 2) % 3), second = 1 << ((axis + 2 - face % 2) % 3);
    const std::array ring = {base, base + first, base + first + second, base + second};
    const auto is_in = [&](int place) { return ((inside >> ring[place % 4]) & 1) != 0; };
    const auto edge = [&](int place) -> std::pair<int, int> {
      return std::minmax(ring[place % 4], ring[(place + 1) % 4]);
    };
    for (int enters = 0; enters < 4; ++enters) {
      if (is_in(enters) || !is_in(enters + 1)) continue;
      int leaves = enters + 1;
      while (is_in(leaves + 1)) ++leaves;
      next[edge(enters)] = edge(leaves);
    }
  }
  return next;
}

double area_of(const std::vector<Triangle>& triangles) {
  double area = 0;
  for (const Triangle& one : triangles) area += area_vector(one).norm();
  return area;
}

// The usual tables of marching cubes fold each polygon in the way with the largest area.
std::vector<Triangle> triangles_of(std::span<const Vector3d> polygon) {
  std::vector<Triangle> best;
  for (size_t apex = 1; apex + 1 < polygon.size(); ++apex) {
    std::vector<Triangle> own = triangles_of(polygon.first(apex + 1));
    std::ranges::copy(triangles_of(polygon.subspan(apex)), std::back_inserter(own));
    own.push_back({polygon.front(), polygon[apex], polygon.back()});
    if (area_of(own) > area_of(best) + 1e-9) best = own;
  }
  return best;
}

// By which corners of a cube are inside.
const std::array<std::vector<Triangle>, 256>& triangles_by_cube() {
  static const auto table = [] {
    std::array<std::vector<Triangle>, 256> all;
    for (int inside = 0; inside < 256; ++inside) {
      for (auto next = cuts_of_cube(inside); !next.empty();) {
        std::vector<Vector3d> polygon;
        for (std::pair<int, int> edge = next.begin()->first; next.contains(edge); edge = next.extract(edge).mapped())
          polygon.emplace_back((corner_of_cube(edge.first) + corner_of_cube(edge.second)) / 2);
        std::ranges::copy(triangles_of(polygon), std::back_inserter(all[inside]));
      }
    }
    return all;
  }();
  return table;
}

Vector3d in_mm(const Region& region, int64_t place) {
  const auto [column, row, slice] = region.indices_of(place);
  return Eigen::Vector3<int64_t>(column, row, slice).cast<double>().cwiseProduct(Vector3d(region.spacing.data()));
}

std::pair<double, double> volume_and_area(const Region& region) {
  const Vector3d spacing(region.spacing.data());
  const auto [column, row, slice] = region.strides();
  double volume = 0, area = 0;
  // A cube that wraps around the box lies all in its margin.
  for (int64_t place = 0; place + column + row + slice < std::ssize(region.levels); ++place) {
    int inside = 0;
    for (int corner = 0; corner < 8; ++corner) {
      if (region.levels[place + (corner & 1) * column + ((corner >> 1) & 1) * row + (corner >> 2) * slice] > 0)
        inside |= 1 << corner;
    }
    for (Triangle one : triangles_by_cube()[inside]) {
      for (Vector3d& point : one) point = point.cwiseProduct(spacing) + in_mm(region, place);
      volume += one[0].dot(area_vector(one)) / 3;
      area += area_vector(one).norm();
    }
  }
  return {std::abs(volume), area};
}

// Between the mesh's vertices. Only those at the end of a line through the class can be the farthest.
double diameter_of(const Region& region) {
  std::vector<Vector3d> ends;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t stride = region.strides()[axis];
    std::map<int64_t, std::pair<int64_t, int64_t>> lines;
    for (const int64_t place : region.voxels)
      lines.try_emplace(place - region.indices_of(place)[axis] * stride, place, place).first->second.second = place;
    const Vector3d half = Vector3d::Unit(axis) * region.spacing[axis] / 2;
    for (const auto& [line, both] : lines)
      ends.insert(ends.end(), {in_mm(region, both.first) - half, in_mm(region, both.second) + half});
  }
  const Vector3d middle = in_mm(region, std::ssize(region.levels) - 1) / 2;
  const auto reach = [&](const Vector3d& point) { return (point - middle).norm(); };
  std::ranges::sort(ends, std::greater{}, reach);
  double longest = 0;
  for (size_t one = 0; one < ends.size(); ++one) {
    for (size_t other = 0; other < one && reach(ends[one]) + reach(ends[other]) > longest; ++other)
      longest = std::max(longest, (ends[one] - ends[other]).norm());
  }
  return longest;
}

}  // namespace

Measures shape_measures_of(const Region& region) {
  const auto count = static_cast<double>(region.voxels.size());
  Vector3d centre = Vector3d::Zero(), weighted = Vector3d::Zero();
  double mass = 0;
  for (size_t voxel = 0; voxel < region.voxels.size(); ++voxel) {
    centre += in_mm(region, region.voxels[voxel]) / count;
    weighted += in_mm(region, region.voxels[voxel]) * region.values[voxel];
    mass += region.values[voxel];
  }
  Eigen::Matrix3d covariance = Eigen::Matrix3d::Zero();
  for (const int64_t place : region.voxels) {
    const Vector3d off = in_mm(region, place) - centre;
    covariance += off * off.transpose() / std::max(1.0, count - 1);
  }
  const Vector3d axes =
      4 * Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>(covariance).eigenvalues().cwiseMax(0).cwiseSqrt();
  const auto [volume, area] = volume_and_area(region);
  const double sphericity = std::cbrt(36 * std::numbers::pi * volume * volume) / area;
  return {{"morph_volume", volume},
          {"morph_vol_approx", count * Vector3d(region.spacing.data()).prod()},
          {"morph_area_mesh", area},
          {"morph_av", area / volume},
          {"morph_comp_1", volume / std::sqrt(std::numbers::pi * area * area * area)},
          {"morph_sph_dispr", 1 / sphericity},
          {"morph_sphericity", sphericity},
          {"morph_com", (centre - weighted / mass).norm()},
          {"morph_diam", diameter_of(region)},
          {"morph_pca_maj_axis", axes[2]},
          {"morph_pca_min_axis", axes[1]},
          {"morph_pca_least_axis", axes[0]},
          {"morph_pca_elongation", axes[1] / axes[2]},
          {"morph_pca_flatness", axes[0] / axes[2]}};
}

}  // namespace mri
