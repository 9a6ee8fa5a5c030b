#pragma once

#include <itkImage.h>

#include "mri/volumes/volume.h"

namespace mri {

using ItkImage = itk::Image<float, 3>;

/// The means of blocks of voxels that are about `mm` wide, with at least 8 along each axis that had so many. Its space
/// is the volume's own.
ItkImage::Pointer shrunk_image(const Volume& volume, double mm);

}  // namespace mri
