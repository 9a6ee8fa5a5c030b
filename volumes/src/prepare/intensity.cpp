#include "volumes/src/prepare/intensity.h"

#include <algorithm>
#include <cmath>

#include "mri/volumes/error.h"

namespace mri {
namespace {

constexpr double most_levels = 65'535;

// The first level with at least this share of the voxels at or below it.
int level_at(const std::vector<uint32_t>& histogram, size_t total, double percentile) {
  const double rank = std::max(1.0, std::ceil(static_cast<double>(total) * percentile / 100));
  size_t level = 0;
  for (uint64_t seen = histogram[0]; static_cast<double>(seen) < rank;) seen += histogram[++level];
  return static_cast<int>(level);
}

}  // namespace

Levels to_levels(std::span<const float> values) {
  const auto [least, greatest] = std::ranges::minmax(values);
  const double range = static_cast<double>(greatest) - least;
  // Resampling can carry values at the very end of the floats over it.
  if (!std::isfinite(range)) throw Error("Its values are too large to scale.");
  const bool exact = range <= most_levels && std::ranges::all_of(values, [](float value) {
                       return std::abs(value) < 0x1p24F && static_cast<float>(static_cast<int>(value)) == value;
                     });
  // Resampling a constant leaves rounding errors, which must not be stretched into a picture.
  if (range <= (exact ? 0 : 1e-6 * std::max(std::abs(least), std::abs(greatest)))) {
    return {.stored = std::vector<int16_t>(values.size()), .fits_a_byte = true, .blank = true};
  }

  const int top = static_cast<int>(exact ? range : most_levels);
  const double levels_per_unit = exact ? 1 : most_levels / range;
  const int bottom = top > INT16_MAX ? INT16_MIN : 0;
  Levels levels{.stored = std::vector<int16_t>(values.size()), .fits_a_byte = top <= UINT8_MAX};
  const double origin = least - 0.5 / levels_per_unit;
  for (size_t voxel = 0; voxel < values.size(); ++voxel) {
    levels.stored[voxel] = static_cast<int16_t>(static_cast<int>((values[voxel] - origin) * levels_per_unit) + bottom);
  }
  std::vector<uint32_t> histogram(top + 1);
  for (const int16_t stored : levels.stored) ++histogram[stored - bottom];

  int low = level_at(histogram, values.size(), low_percentile);
  int high = level_at(histogram, values.size(), high_percentile);
  levels.coarse = !exact && high - low < 64;
  if (high == low) high = top;
  if (high == low) low = 0;
  levels.low = low + bottom;
  levels.high = high + bottom;
  return levels;
}

}  // namespace mri
