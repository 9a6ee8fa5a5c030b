#include "volumes/src/prepare/intensity.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "mri/base/error.h"
#include "volumes/internal/prepare/prepared.h"

namespace mri {
namespace {

constexpr double most_levels = 65'535;

// With no early exit, which would keep it from being vectorised.
bool all_whole(std::span<const float> values) {
  int fractions = 0;
  for (const float value : values) fractions |= static_cast<float>(static_cast<int>(value)) != value ? 1 : 0;
  return fractions == 0;
}

// The first level with at least this share of the voxels at or below it.
int level_at(const std::vector<uint32_t>& histogram, size_t total, double percentile) {
  const double rank = std::max(1.0, std::ceil(static_cast<double>(total) * percentile / 100));
  size_t level = 0;
  for (uint64_t seen = histogram[0]; static_cast<double>(seen) < rank;) seen += histogram[++level];
  return static_cast<int>(level);
}

}  // namespace

// Several running extremes, since compilers may not reorder comparisons of floats to vectorise a single one.
std::pair<float, float> extremes_of(std::span<const float> values) {
  constexpr size_t lanes = 64;
  std::array<float, lanes> least{};
  least.fill(values[0]);
  std::array<float, lanes> greatest = least;
  for (size_t first = 0; first < values.size(); first += lanes) {
    const size_t count = std::min(lanes, values.size() - first);
    for (size_t lane = 0; lane < count; ++lane) {
      const float value = values[first + lane];
      least[lane] = value < least[lane] ? value : least[lane];
      greatest[lane] = value > greatest[lane] ? value : greatest[lane];
    }
  }
  return {std::ranges::min(least), std::ranges::max(greatest)};
}

int Levels::nearest_to(double value) const {
  return static_cast<int>(std::clamp<double>(std::round((value - origin) / unit), least, greatest));
}

Levels to_levels(std::span<const float> values) {
  const auto [least, greatest] = extremes_of(values);
  const double range = static_cast<double>(greatest) - least;
  // Resampling can carry values at the very end of the floats over it.
  if (!std::isfinite(range)) throw Error("Its values are too large to scale.");
  const bool exact = range <= most_levels && least > -0x1p24F && greatest < 0x1p24F && all_whole(values);
  // Resampling a constant leaves rounding errors, which must not be stretched into a picture.
  if (range <= (exact ? 0 : 1e-6 * std::max(std::abs(least), std::abs(greatest)))) {
    return {.stored = std::vector<int16_t>(values.size()), .fits_a_byte = true, .blank = true, .origin = least};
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
  levels.unit = 1 / levels_per_unit;
  levels.origin = least - bottom * levels.unit;
  levels.least = bottom;
  levels.greatest = top + bottom;
  return levels;
}

std::array<double, 2> black_and_white(const Levels& levels, const Intensity& intensity) {
  if (intensity.kind == Intensity::Kind::window)
    return {(intensity.low - levels.origin) / levels.unit, (intensity.high - levels.origin) / levels.unit};
  if (intensity.kind == Intensity::Kind::percentile || levels.blank) return {1.0 * levels.low, 1.0 * levels.high};
  const int least = std::ranges::min(levels.stored);
  double all = 0, above = 0, sum = 0, squares = 0;
  for (const int stored : levels.stored) {
    const double value = stored - least;
    ++all;
    above += value > 0 ? 1 : 0;
    sum += value;
    squares += value * value;
  }
  // Where a quarter of the voxels is blanked out, as around a stripped brain, how much there is of that must not count.
  const bool is_stripped = above < 0.75 * all && squares * above > sum * sum * (1 + 1e-9);
  const double count = is_stripped ? above : all;
  const double white_less_black = std::sqrt(squares / count - std::pow(sum / count, 2)) / grey_deviation;
  const double black = least + sum / count - grey_mean * white_less_black;
  return {black, black + white_less_black};
}

}  // namespace mri
