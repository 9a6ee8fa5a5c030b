#pragma once

#include <Eigen/Core>
#include <array>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>
#include <vector>

namespace mri {

/// The box around one class, with a margin of one voxel. Axis 0 is the fastest.
struct Region {
  std::array<int64_t, 3> shape;
  std::array<double, 3> spacing;
  std::vector<int64_t> voxels = {};  ///< the places of those in the class, in order
  std::vector<double> values = {};   ///< of each of those
  std::vector<int> levels = {};      ///< for the whole box: each one's bin from 1, and 0 outside the class
  int bins = 0;

  [[nodiscard]] std::array<int64_t, 3> strides() const { return {1, shape[0], shape[0] * shape[1]}; }
  [[nodiscard]] std::array<int64_t, 3> indices_of(int64_t place) const {
    return {place % shape[0], place / shape[0] % shape[1], place / (shape[0] * shape[1])};
  }
};

/// By their IBSI tags, always the same ones in the same order.
using Measures = std::vector<std::pair<std::string_view, double>>;

inline double entropy_in_bits(const Eigen::ArrayXXd& shares) {
  return -(shares * shares.max(1e-300).log()).sum() / std::numbers::ln2;
}

// All of these need a voxel or more.
Measures shape_measures_of(const Region& region);
Measures intensity_measures_of(const Region& region);
/// `steps` lead to a voxel's neighbours, one for each direction. Their matrices are merged.
Measures cooccurrence_measures_of(const Region& region, const std::vector<int64_t>& steps);
Measures run_length_measures_of(const Region& region, const std::vector<int64_t>& steps);

}  // namespace mri
