#include "volumes/src/prepare/padding.h"

#include <algorithm>

#include "volumes/src/prepare/intensity.h"

namespace mri {

std::optional<Volume> with_padding_filled(const Volume& volume) {
  if (std::ssize(volume.padding) != volume.grid.voxel_count()) return std::nullopt;
  std::vector<float> values = volume.values();
  std::vector<float> picture;
  for (size_t voxel = 0; voxel < values.size(); ++voxel) {
    if (!volume.padding[voxel]) picture.push_back(values[voxel]);
  }
  if (picture.empty()) return std::nullopt;
  const auto percentile = [&](double rank) {
    const auto nth = picture.begin() + static_cast<int64_t>(static_cast<double>(picture.size() - 1) * rank / 100);
    std::ranges::nth_element(picture, nth);
    return *nth;
  };
  const float low = percentile(low_percentile);
  const float high = percentile(high_percentile);
  const float margin = (high - low) / 20;
  bool distorts = false;
  for (size_t voxel = 0; voxel < values.size(); ++voxel) {
    if (!volume.padding[voxel]) continue;
    distorts = distorts || values[voxel] < low - margin || values[voxel] > high + margin;
    values[voxel] = low;
  }
  // A picture of one value, such as a mask, is seen only against its padding.
  if (!distorts || low == high) return std::nullopt;
  return Volume{volume.grid, std::move(values), volume.last_axis_fastest, {}, {}, {}, {}, volume.side};
}

}  // namespace mri
