#pragma once

#include <string>

#include "volumes/src/scans/text_header.h"

namespace mri::scans {

/// ITK takes a NRRD only if it has an axis for each dimension of space, and any other is marked as a list. For a valid
/// file with an axis of time, or with one slice in space, this is such a header for the same data. Otherwise empty.
std::string nrrd_header_for_itk(const TextHeader& header);

}  // namespace mri::scans
