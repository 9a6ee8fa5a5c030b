#pragma once

#include "mri/volumes/volume.h"

namespace mri {

/// Its real values as int16_t. Throws an Error unless each is within a tenth of a whole number from 0 to 32,767,
/// or of one of `unknown`, which become unknown_voxel.
Volume with_whole_values(Volume mask, const std::vector<double>& unknown);

}  // namespace mri
