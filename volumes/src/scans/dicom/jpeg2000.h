#pragma once

#include <string_view>

#include "volumes/src/scans/dicom/images.h"

namespace mri::scans::dicom {

/// Decodes one frame of `file` to words of its type. Throws an Error that names it.
void decode_jpeg2000(std::string_view compressed, const PixelFile& file, char* into);

}  // namespace mri::scans::dicom
