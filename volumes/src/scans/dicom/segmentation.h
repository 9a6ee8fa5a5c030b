#pragma once

#include "volumes/src/scans/annotation.h"
#include "volumes/src/scans/dicom/attributes.h"
#include "volumes/src/scans/dicom/toolkit.h"

namespace mri::scans::dicom {

/// Gives the annotation the grid and the segments of a SEG: binary, fractional or a label map. The scan only helps to
/// tell the step between slices, since a SEG leaves the empty ones out.
void read_segmentation(const Attributes& top, DcmDataset& dataset, const DicomFile& source, const Grid& scan,
                       Annotation& annotation);

/// What the file calls a segment or a structure, or else "segment N".
std::string name_of_segment(const Attributes& item, const DcmTagKey& tag, int number);

}  // namespace mri::scans::dicom
