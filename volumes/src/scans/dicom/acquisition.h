#pragma once

#include "mri/volumes/read.h"
#include "volumes/src/scans/dicom/attributes.h"

namespace mri::scans::dicom {

/// From the attributes of classic and of enhanced files. It leaves out what a whole series must tell.
Acquisition read_acquisition(const Attributes& frame);

}  // namespace mri::scans::dicom
