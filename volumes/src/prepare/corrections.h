#pragma once

// --n4 and --register, through ITK. Both throw an Error in a build without it.

#include "mri/volumes/volume.h"

namespace mri {

/// By N4 (Tustison et al. 2010), which is fitted on voxels of about 4 mm within Otsu's foreground.
Volume without_bias_field(Volume volume);

/// The affine with which `moving` lies best on `fixed`, after a rigid move that maximises their mutual information.
Affine aligned_affine(const Volume& moving, const Volume& fixed);

}  // namespace mri
