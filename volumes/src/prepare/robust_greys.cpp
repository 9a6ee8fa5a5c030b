// Stored models depend on every number here.

#include "volumes/src/prepare/robust_greys.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <span>
#include <vector>

#include "mri/base/error.h"
#include "volumes/src/prepare/intensity.h"

namespace mri {
namespace {

using ReadSlice = std::function<const float*(int64_t)>;
using StackShape = std::array<int64_t, 3>;

// What stands where there is no picture: the value of most corners, or else 0.
float blank_value(const ReadSlice& read, const StackShape& shape) {
  const int64_t pixels = shape[0] * shape[1];
  std::vector<float> corners;
  for (const int64_t slice : {int64_t{0}, shape[2] / 2, shape[2] - 1}) {
    const float* values = read(slice);
    corners.insert(corners.end(), {values[0], values[shape[0] - 1], values[pixels - shape[0]], values[pixels - 1]});
  }
  for (const float value : corners) {
    if (2 * std::ranges::count(corners, value) > std::ssize(corners)) return value;
  }
  return 0;
}

// Of the voxels that are not blank.
struct Foreground {
  std::vector<float> sample;
  float least = FLT_MAX, greatest = -FLT_MAX;
  int64_t count = 0;

  float percentile(double rank) {
    const auto nth = sample.begin() + std::llround(static_cast<double>(sample.size() - 1) * rank / 100);
    std::ranges::nth_element(sample, nth);
    return *nth;
  }
};

// The sample is every so many of the foreground itself, so more blanks around it leave it the same.
Foreground foreground_of(const ReadSlice& read, const StackShape& shape, float blank) {
  // An even step would meet the same few columns in each row.
  constexpr size_t thinning = 3, most_samples = thinning << 15;
  Foreground found;
  std::vector<float> own(shape[0] * shape[1]);
  size_t step = 1, next = 0;
  for (int64_t slice = 0; slice < shape[2]; ++slice) {
    size_t count = 0;
    for (const float value : std::span(read(slice), own.size())) {
      own[count] = value;
      count += value != blank ? 1 : 0;
    }
    if (count == 0) continue;
    const auto [least, greatest] = extremes_of({own.data(), count});
    found.least = std::min(found.least, least);
    found.greatest = std::max(found.greatest, greatest);
    found.count += static_cast<int64_t>(count);
    for (; next < count; next += step) {
      if (found.sample.size() == most_samples) {
        for (size_t kept = 0; kept < most_samples / thinning; ++kept)
          found.sample[kept] = found.sample[thinning * kept];
        found.sample.resize(most_samples / thinning);
        step *= thinning;
      }
      found.sample.push_back(own[next]);
    }
    next -= count;
  }
  return found;
}

// The highest of `sign` times a value that a whole square of three pixels a side reaches, if that is above `level`.
double highest_patch(const ReadSlice& read, const StackShape& shape, double sign, double level) {
  for (int64_t slice = 0; slice < shape[2]; ++slice) {
    const float* values = read(slice);
    for (int64_t row = 0; row + 2 < shape[1]; ++row) {
      for (int64_t column = 0; column + 2 < shape[0]; ++column) {
        double least = HUGE_VAL;
        for (int64_t pixel = 0; pixel < 9 && least > level; ++pixel)
          least = std::min(least, sign * values[(row + pixel / 3) * shape[0] + column + pixel % 3]);
        level = std::max(level, least);
      }
    }
  }
  return level;
}

// Where to clip beyond `end`, which is black or white. A small lesion may lie far out, and a few loose voxels may not.
double clipping_point(const ReadSlice& read, const StackShape& shape, double end, double other_end, double extreme) {
  // In lengths of the scale, from its other end.
  constexpr double always_kept = 2, never_kept = 16, headroom = 1.5;
  const double length = end - other_end, sign = length < 0 ? -1 : 1;
  double reach = always_kept;
  if ((extreme - other_end) / length > reach) {
    const double patch = (sign * highest_patch(read, shape, sign, sign * end) - other_end) / length;
    reach = std::clamp(headroom * patch, always_kept, never_kept);
  }
  return other_end + reach * length;
}

}  // namespace

bool in_same_unit(const std::array<double, 2>& one, const std::array<double, 2>& other) {
  const auto size_of = [](const auto& ends) { return std::max(std::abs(ends[0]), std::abs(ends[1])); };
  return size_of(one) < 100 * size_of(other) && size_of(other) < 100 * size_of(one);
}

GreyScale robust_scale(const ReadSlice& read, const StackShape& shape,
                       const std::optional<std::array<double, 2>>& fixed) {
  const float blank = blank_value(read, shape);
  Foreground found = foreground_of(read, shape, blank);
  if (found.count == 0) return {blank, blank + 1.0, blank, blank, blank};
  const int64_t voxels = shape[0] * shape[1] * shape[2];
  double black = found.percentile(low_percentile), white = found.percentile(high_percentile);
  if (black == white) {
    // A picture of one value is seen only against its blanks, or against the few that differ.
    const double surround = found.count < voxels ? blank : black;
    black = std::min(black, surround);
    white = std::max(white, surround);
    if (black == white) white = found.greatest;
    if (black == white) black = found.least;
    if (black == white) return {black, black + 1, found.least, found.least, found.least};
  }
  const bool has_background = blank < black && 100 * (voxels - found.count) > voxels;
  // Where the picture fades into its blanks, as into air, they are black.
  if (has_background && black - blank < (white - black) / 20) black = blank;
  if (fixed) {
    if (!in_same_unit({black, white}, *fixed)) {
      throw Error(fmt::format(
          "It is a quantitative map with values from {:.3g} to {:.3g}, and its series has a scale from {:g} to {:g}. "
          "Save all in one unit, or train with --intensity robust, which scales each by itself.",
          black, white, (*fixed)[0], (*fixed)[1]));
    }
    black = (*fixed)[0];
    white = (*fixed)[1];
  }

  // Whole numbers stay whole, and so fit in as few bytes as before.
  const auto tidy = [&](double value) {
    return static_cast<float>(std::clamp<double>(white - black < 16 ? value : std::round(value), -FLT_MAX, FLT_MAX));
  };
  const float ceiling = tidy(clipping_point(read, shape, white, black, found.greatest));
  if (has_background && blank <= black) {
    // A little below black, so that the outline of a stripped organ still shows.
    const float background = std::max(blank, tidy(black - (white - black) / 4));
    return {black, white, background, ceiling, background};
  }
  const double least = found.count < voxels ? std::min(found.least, blank) : found.least;
  return {black, white, tidy(clipping_point(read, shape, black, white, least)), ceiling, static_cast<float>(black)};
}

}  // namespace mri
