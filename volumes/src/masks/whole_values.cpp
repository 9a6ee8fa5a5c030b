#include "volumes/src/masks/whole_values.h"

#include <fmt/format.h>

#include <cmath>

#include "mri/base/error.h"

namespace mri {

Volume with_whole_values(Volume mask) {
  const std::vector<float> real = mask.values();
  std::vector<int16_t> whole(real.size());
  for (size_t voxel = 0; voxel < real.size(); ++voxel) {
    // A file that stores its numbers with a slope gives them back a little off, while blurring leaves all fractions.
    const float nearest = std::round(real[voxel]);
    if (nearest < 0 || nearest > INT16_MAX || std::abs(real[voxel] - nearest) > 0.1) {
      throw Error(fmt::format(
          "It holds {}, and a mask holds whole numbers from 0 to {}. Threshold probabilities, and resample a mask by "
          "nearest neighbours.",
          real[voxel], INT16_MAX));
    }
    whole[voxel] = static_cast<int16_t>(nearest);
  }
  mask.voxels = std::move(whole);
  mask.rescales.clear();
  return mask;
}

}  // namespace mri
