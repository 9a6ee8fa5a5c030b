#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "mri/volumes/prepare.h"

namespace mri {

/// The percentiles that become 0 and 1.
inline constexpr double low_percentile = 1;
inline constexpr double high_percentile = 99;

/// Real values as the cache stores them.
struct Levels {
  std::vector<int16_t> stored = {};
  bool fits_a_byte = false;
  int low = 0;   ///< the stored value at the low percentile
  int high = 1;  ///< at the high one, or the maximum where the two are equal; always above `low`
  bool blank = false;
  bool coarse = false;  ///< outliers have left few levels for everything else
  double origin = 0;    ///< the real value that a stored 0 stands for
  double unit = 1;      ///< the real size of one level
  int least = 0, greatest = 0;

  /// The stored value that is nearest to a real one.
  [[nodiscard]] int nearest_to(double value) const;
};

/// The least and the greatest.
std::pair<float, float> extremes_of(std::span<const float> values);

/// Whole numbers that span at most 16 bits lose nothing. Others get 65,536 levels from their minimum to their maximum.
Levels to_levels(std::span<const float> values);

/// The stored values that become black and white.
std::array<double, 2> black_and_white(const Levels& levels, const Intensity& intensity);

}  // namespace mri
