#pragma once

#include "volumes/internal/prepare/prepared.h"
#include "volumes/src/masks/mask_file.h"

namespace mri {

/// A mask on the grid of a prepared stack, matched by where both lie in the patient. Throws an Error that gives the
/// size of the difference if the mask seems not to belong there.
PreparedStack prepare_mask(const Mask& mask, const Provenance& image, int size);

/// Likewise for each voxel of the image's own grid, axis 0 fastest.
std::vector<int16_t> mask_on_image(const Mask& mask, const Grid& image);

}  // namespace mri
