#pragma once

#include "volumes/src/scans/dicom/stacking.h"

namespace mri::scans::dicom {

/// How far along `normal` an image lies. Without a position, its SliceLocation, or else its frame number.
double depth_of(const Image& image, const Vector3& normal);

/// The normal of an image's plane, or zero if it has none.
Vector3 normal_of(const Image& image);

/// Orders images of one size and orientation, at distinct depths, and finds their grid or why they have none.
Stack place(Images images);

}  // namespace mri::scans::dicom
