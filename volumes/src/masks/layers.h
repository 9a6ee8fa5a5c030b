#pragma once

// Masks that are stored as a binary volume for each class: in a folder's files, or along a file's fourth axis.

#include "mri/volumes/read.h"
#include "volumes/src/scans/annotation.h"

namespace mri {

/// A folder's segments are named after their files. A volume of the background is left out. Voxels with a value among
/// `unknown` go to `not_annotated`. Throws an Error.
scans::Annotation read_layers(const Listing& listing, const std::vector<double>& unknown,
                              scans::Segment& not_annotated);

}  // namespace mri
