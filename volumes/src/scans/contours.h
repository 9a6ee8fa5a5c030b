#pragma once

#include "volumes/src/scans/annotation.h"
#include "volumes/src/scans/vector3.h"

namespace mri::scans {

/// The corners of a closed, flat outline, in RAS millimetres.
using Contour = std::vector<Vector3>;

/// Gives each segment the voxels of the annotation's grid whose centres lie within or on its contours. A contour within
/// another is a hole. Refuses contours that are tilted against the grid, or that all lie beyond it.
void fill_contours(const std::vector<std::vector<Contour>>& by_segment, Annotation& annotation);

}  // namespace mri::scans
