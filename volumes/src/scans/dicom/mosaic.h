#pragma once

#include "volumes/src/scans/dicom/attributes.h"
#include "volumes/src/scans/dicom/images.h"

namespace mri::scans::dicom {

/// If the file's image is a mosaic of Siemens' or UIH's, replaces it with one image for each tile, or declines it.
void split_mosaic(const Attributes& top, Header& header);

}  // namespace mri::scans::dicom
