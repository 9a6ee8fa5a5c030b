#include <algorithm>

#include "volumes/internal/masks/label_map.h"

namespace mri {
namespace {

// Each piece's voxels, with the largest piece first.
std::vector<std::vector<int32_t>> find_pieces(const LabelMap& map, int value) {
  const auto& shape = map.grid.shape;
  const std::array<int64_t, 3> strides = {1, shape[0], shape[0] * shape[1]};
  std::vector<bool> taken(map.values.size());
  std::vector<std::vector<int32_t>> pieces;
  for (int64_t seed = 0; seed < std::ssize(map.values); ++seed) {
    if (map.values[seed] != value || taken[seed]) continue;
    std::vector<int32_t>& piece = pieces.emplace_back();
    const auto take = [&](int64_t voxel) {
      if (map.values[voxel] != value || taken[voxel]) return;
      taken[voxel] = true;
      piece.push_back(static_cast<int32_t>(voxel));
    };
    take(seed);
    for (size_t next = 0; next < piece.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile
      const int64_t voxel = piece[next];
      for (size_t axis = 0; axis < 3; ++axis) {
        const int64_t index = voxel / strides[axis] % shape[axis];
        if (index > 0) take(voxel - strides[axis]);
        if (index + 1 < shape[axis]) take(voxel + strides[axis]);
      }
    }
  }
  std::ranges::stable_sort(pieces, std::greater{}, &std::vector<int32_t>::size);
  return pieces;
}

}  // namespace

std::optional<Box> box_around(const LabelMap& map, std::optional<int> value) {
  std::optional<Box> box;
  const int16_t* next = map.values.data();
  for (int64_t k = 0; k < map.grid.shape[2]; ++k) {
    for (int64_t j = 0; j < map.grid.shape[1]; ++j) {
      for (int64_t i = 0; i < map.grid.shape[0]; ++i, ++next) {
        if (*next == 0 || (value && *next != *value)) continue;
        if (!box) box = Box{{{i, j, k}, {i, j, k}}};
        auto& [first, last] = *box;
        first = {std::min(first[0], i), std::min(first[1], j), first[2]};
        last = {std::max(last[0], i), std::max(last[1], j), k};
      }
    }
  }
  return box;
}

std::optional<std::array<double, 3>> centre_of(const LabelMap& map, std::optional<int> value) {
  const auto& shape = map.grid.shape;
  std::array<int64_t, 3> sums{};
  int64_t count = 0;
  for (int64_t voxel = 0; voxel < std::ssize(map.values); ++voxel) {
    if (map.values[voxel] == 0 || (value && map.values[voxel] != *value)) continue;
    sums = {sums[0] + voxel % shape[0], sums[1] + voxel / shape[0] % shape[1], sums[2] + voxel / shape[0] / shape[1]};
    ++count;
  }
  if (count == 0) return std::nullopt;
  std::array<double, 3> centre{};
  std::ranges::transform(sums, centre.begin(),
                         [&](int64_t sum) { return static_cast<double>(sum) / static_cast<double>(count); });
  return centre;
}

void remove_pieces(LabelMap& map, int value, int64_t least, bool but_largest) {
  if (least <= 1 && !but_largest) return;
  const auto pieces = find_pieces(map, value);
  for (const std::vector<int32_t>& piece : pieces) {
    if (std::ssize(piece) >= least && (!but_largest || &piece == pieces.data())) continue;
    for (const int32_t voxel : piece) map.values[voxel] = 0;
  }
}

}  // namespace mri
