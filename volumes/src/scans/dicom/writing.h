#pragma once

// What the writers of DICOM share.

#include "volumes/src/scans/dicom/toolkit.h"

namespace mri::scans::dicom {

/// With backslashes between them, each within the 16 characters of a decimal string.
std::string decimals(const std::vector<double>& values);

/// The file appears whole or not at all.
void save(DcmFileFormat& contents, const std::filesystem::path& file);

}  // namespace mri::scans::dicom
