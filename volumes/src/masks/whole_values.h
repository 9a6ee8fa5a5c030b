#pragma once

#include "mri/volumes/volume.h"

namespace mri {

/// Its real values as int16_t. Throws an Error unless each is within a tenth of a whole number from 0 to 32,767.
Volume with_whole_values(Volume mask);

}  // namespace mri
