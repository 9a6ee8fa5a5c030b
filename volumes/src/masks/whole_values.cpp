#include "volumes/src/masks/whole_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "mri/base/error.h"
#include "mri/volumes/dataset.h"

namespace mri {

Volume with_whole_values(Volume mask, const std::vector<double>& unknown) {
  const std::vector<float> real = mask.values();
  std::vector<int16_t> whole(real.size());
  for (size_t voxel = 0; voxel < real.size(); ++voxel) {
    if (std::ranges::any_of(unknown, [&](double value) { return std::abs(real[voxel] - value) <= 0.1; })) {
      whole[voxel] = unknown_voxel;
      continue;
    }
    // A file that stores its numbers with a slope gives them back a little off, while blurring leaves all fractions.
    const float nearest = std::round(real[voxel]);
    if (nearest < 0 || nearest > INT16_MAX || std::abs(real[voxel] - nearest) > 0.1) {
      throw Error(fmt::format(
          "It holds {}, and a mask holds whole numbers from 0 to {}. Threshold probabilities, and resample a mask by "
          "nearest neighbours. --unknown names a value for what was not annotated.",
          real[voxel], INT16_MAX));
    }
    whole[voxel] = static_cast<int16_t>(nearest);
  }
  mask.voxels = std::move(whole);
  mask.rescales.clear();
  return mask;
}

}  // namespace mri
