#include <algorithm>
#include <cmath>

#include "volumes/internal/masks/label_map.h"

namespace mri {
namespace {

using Extent = std::array<int64_t, 3>;

// As places within the box, axis 0 fastest.
std::vector<int64_t> surface_of(const LabelMap& map, int value, const Box& box) {
  const Extent& shape = map.grid.shape;
  const Extent strides = {1, shape[0], shape[0] * shape[1]};
  std::vector<int64_t> surface;
  const auto is_outside = [value](int16_t other) { return other != value && other >= 0; };
  int64_t place = 0;
  for (int64_t k = box[0][2]; k <= box[1][2]; ++k) {
    for (int64_t j = box[0][1]; j <= box[1][1]; ++j) {
      for (int64_t i = box[0][0]; i <= box[1][0]; ++i, ++place) {
        const int16_t* voxel = &map.values[i + j * strides[1] + k * strides[2]];
        if (*voxel != value) continue;
        const Extent index = {i, j, k};
        bool exposed = map.values.size() == 1;
        for (size_t axis = 0; axis < 3 && !exposed; ++axis) {
          // A single slice is a picture in two dimensions, whose surface is an outline.
          if (shape[axis] == 1) continue;
          exposed = index[axis] == 0 || index[axis] + 1 == shape[axis] || is_outside(voxel[-strides[axis]]) ||
                    is_outside(voxel[strides[axis]]);
        }
        if (exposed) surface.push_back(place);
      }
    }
  }
  return surface;
}

// One pass of Felzenszwalb and Huttenlocher's distance transform: the lower envelope of a parabola at each voxel.
class Envelope {
 public:
  void spread(double* line, int64_t count, int64_t stride, double spacing) {
    parabolas_.clear();
    for (int64_t index = 0; index < count; ++index) {
      Parabola next{static_cast<double>(index) * spacing, line[index * stride], -INFINITY};
      if (std::isinf(next.height)) continue;
      for (; !parabolas_.empty(); parabolas_.pop_back()) {
        const Parabola& last = parabolas_.back();
        next.from = ((next.height - last.height) / (next.at - last.at) + next.at + last.at) / 2;
        if (next.from > last.from) break;
      }
      parabolas_.push_back(next);
    }
    size_t lowest = 0;
    for (int64_t index = 0; index < count && !parabolas_.empty(); ++index) {
      const double at = static_cast<double>(index) * spacing;
      while (lowest + 1 < parabolas_.size() && parabolas_[lowest + 1].from < at) ++lowest;
      line[index * stride] = parabolas_[lowest].height + (at - parabolas_[lowest].at) * (at - parabolas_[lowest].at);
    }
  }

 private:
  struct Parabola {
    double at, height;
    double from;  // where it becomes the lowest
  };
  std::vector<Parabola> parabolas_;
};

// From each of `from` to the nearest of `to`, from the least up.
std::vector<double> distances(const std::vector<int64_t>& from, const std::vector<int64_t>& to, const Extent& shape,
                              const std::array<double, 3>& spacing) {
  std::vector<double> squares(shape[0] * shape[1] * shape[2], INFINITY);
  for (const int64_t place : to) squares[place] = 0;
  Envelope envelope;
  int64_t stride = 1;
  for (size_t axis = 0; axis < 3; stride *= shape[axis++]) {
    for (int64_t block = 0; block < std::ssize(squares); block += stride * shape[axis]) {
      for (int64_t first = block; first < block + stride; ++first)
        envelope.spread(&squares[first], shape[axis], stride, spacing[axis]);
    }
  }
  std::vector<double> found;
  found.reserve(from.size());
  for (const int64_t place : from) found.push_back(std::sqrt(squares[place]));
  std::ranges::sort(found);
  return found;
}

}  // namespace

SurfaceMatch match_surfaces(const LabelMap& first, const LabelMap& second, int value, double tolerance) {
  const std::optional<Box> one = box_around(first, value), two = box_around(second, value);
  if (!one || !two) return {std::nullopt, one || two ? std::optional(0.0) : std::nullopt};
  Box both{};
  Extent shape{};
  for (size_t axis = 0; axis < 3; ++axis) {
    both[0][axis] = std::min((*one)[0][axis], (*two)[0][axis]);
    both[1][axis] = std::max((*one)[1][axis], (*two)[1][axis]);
    shape[axis] = both[1][axis] - both[0][axis] + 1;
  }
  const std::array surfaces = {surface_of(first, value, both), surface_of(second, value, both)};
  if (surfaces[0].empty() || surfaces[1].empty()) return {};
  double hd95 = 0, within = 0;
  for (const size_t side : {0, 1}) {
    const std::vector<double> gaps = distances(surfaces[side], surfaces[1 - side], shape, first.grid.spacing());
    const double rank = 0.95 * static_cast<double>(gaps.size() - 1);
    hd95 = std::max(hd95, std::lerp(gaps[static_cast<size_t>(rank)], gaps[static_cast<size_t>(std::ceil(rank))],
                                    rank - std::floor(rank)));
    // A header's 1 mm may be a float's rounding above that.
    within += static_cast<double>(std::ranges::upper_bound(gaps, tolerance * (1 + 1e-6)) - gaps.begin());
  }
  return {hd95, within / static_cast<double>(surfaces[0].size() + surfaces[1].size())};
}

}  // namespace mri
