#pragma once

#include <Eigen/Core>
#include <Eigen/LU>
#include <cmath>
#include <vector>

#include "mri/volumes/volume.h"

namespace mri {

using Shape = std::array<int64_t, 3>;

inline Eigen::Matrix4d matrix_of(const Affine& affine) {
  Eigen::Matrix4d matrix = Eigen::Matrix4d::Identity();
  for (int row = 0; row < 3; ++row) matrix.row(row) = Eigen::RowVector4d(affine.at(row).data());
  return matrix;
}

/// Fills a grid of `shape`, axis 0 fastest, with the nearest values of another that `to_other` leads to.
template <class Value>
std::vector<Value> sample_nearest(const Shape& shape, const Eigen::Matrix4d& to_other, const Value* other,
                                  const Shape& other_shape, const Shape& other_strides) {
  std::vector<Value> values(shape[0] * shape[1] * shape[2]);
  Value* next = values.data();
  for (int64_t k = 0; k < shape[2]; ++k) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      Eigen::Vector4d place = to_other * Eigen::Vector4d(0, static_cast<double>(j), static_cast<double>(k), 1);
      for (int64_t i = 0; i < shape[0]; ++i, ++next, place += to_other.col(0)) {
        int64_t offset = 0;
        for (int axis = 0; axis < 3 && offset >= 0; ++axis) {
          const double index = std::floor(place[axis] + 0.5);
          const bool inside = index >= 0 && index < static_cast<double>(other_shape.at(axis));
          offset = inside ? offset + static_cast<int64_t>(index) * other_strides.at(axis) : -1;
        }
        if (offset >= 0) *next = other[offset];
      }
    }
  }
  return values;
}

}  // namespace mri
