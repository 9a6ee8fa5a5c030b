#pragma once

#include "volumes/src/scans/dicom/attributes.h"
#include "volumes/src/scans/dicom/images.h"

// What a file says that its stored values mean.

namespace mri::scans::dicom {

/// From RescaleSlope and RescaleIntercept or, where those change nothing, from RealWorldValueMappingSequence. A mapping
/// that is left unapplied sets `warning`.
Rescale read_rescale(const Attributes& frame, const std::filesystem::path& file, std::string& warning);

/// The least and the greatest stored value that mark a pixel as no part of the picture.
std::optional<std::array<double, 2>> read_padding(const Attributes& top, const PixelFile& file);

}  // namespace mri::scans::dicom
