#pragma once

#include <optional>

#include "mri/volumes/read.h"
#include "volumes/src/scans/annotation.h"

namespace mri {

/// The segments of a .seg.nrrd, whose volumes are its layers. Nothing if the listing is not of one such file.
std::optional<scans::Annotation> read_slicer_segmentation(const Listing& listing);

}  // namespace mri
