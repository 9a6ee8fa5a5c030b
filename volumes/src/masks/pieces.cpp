#include <algorithm>
#include <map>

#include "volumes/internal/masks/label_map.h"

namespace mri {

std::vector<std::vector<int32_t>> find_pieces(const LabelMap& map, int value, Joined joined) {
  using Index = std::array<int64_t, 3>;
  const Index& shape = map.grid.shape;
  std::vector<Index> steps;
  for (int64_t place = 0; place < 27; ++place) {
    const Index step = {place % 3 - 1, place / 3 % 3 - 1, place / 9 - 1};
    const auto length = 3 - std::ranges::count(step, 0);
    if (length == 1 || (length > 1 && joined == Joined::by_corners)) steps.push_back(step);
  }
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
      const Index from = {piece[next] % shape[0], piece[next] / shape[0] % shape[1], piece[next] / shape[0] / shape[1]};
      for (const Index& step : steps) {
        const int64_t i = from[0] + step[0], j = from[1] + step[1], k = from[2] + step[2];
        if (std::min({i, j, k}) >= 0 && i < shape[0] && j < shape[1] && k < shape[2])
          take(i + shape[0] * (j + shape[1] * k));
      }
    }
  }
  std::ranges::stable_sort(pieces, std::greater{}, &std::vector<int32_t>::size);
  return pieces;
}

LesionCounts match_lesions(const LabelMap& predicted, const LabelMap& truth, int value) {
  const auto ours = find_pieces(predicted, value, Joined::by_corners),
             theirs = find_pieces(truth, value, Joined::by_corners);
  std::vector<std::pair<int32_t, int32_t>> lesion_of;  // by voxel
  for (int32_t lesion = 0; lesion < std::ssize(theirs); ++lesion) {
    for (const int32_t voxel : theirs[lesion]) lesion_of.emplace_back(voxel, lesion);
  }
  std::ranges::sort(lesion_of);
  LesionCounts counts{static_cast<int>(ours.size()), static_cast<int>(theirs.size())};
  for (const std::vector<int32_t>& piece : ours) {
    std::map<int32_t, size_t> shared;
    for (const int32_t voxel : piece) {
      if (truth.values[voxel] == value) ++shared[std::ranges::lower_bound(lesion_of, std::pair(voxel, 0))->second];
    }
    // Two pieces that each had half of a lesion would touch, so no lesion is matched twice.
    for (const auto& [lesion, both] : shared) counts.found += 3 * both >= piece.size() + theirs[lesion].size() ? 1 : 0;
  }
  return counts;
}

std::optional<Box> box_around(const LabelMap& map, std::optional<int> value) {
  std::optional<Box> box;
  const int16_t* next = map.values.data();
  for (int64_t k = 0; k < map.grid.shape[2]; ++k) {
    for (int64_t j = 0; j < map.grid.shape[1]; ++j) {
      for (int64_t i = 0; i < map.grid.shape[0]; ++i, ++next) {
        if (*next <= 0 || (value && *next != *value)) continue;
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
    if (map.values[voxel] <= 0 || (value && map.values[voxel] != *value)) continue;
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
  const auto pieces = find_pieces(map, value, Joined::by_faces);
  for (const std::vector<int32_t>& piece : pieces) {
    if (std::ssize(piece) >= least && (!but_largest || &piece == pieces.data())) continue;
    for (const int32_t voxel : piece) map.values[voxel] = 0;
  }
}

}  // namespace mri
