#pragma once

#include "volumes/src/scans/dicom/attributes.h"
#include "volumes/src/scans/dicom/images.h"
#include "volumes/src/scans/dicom/toolkit.h"

// How a file's frames are stored, and where each lies. Each function throws an Error that names a damaged file.

namespace mri::scans::dicom {

/// The size and number of frames alone.
PixelFile read_frame_sizes(const Attributes& top, const DicomFile& source);

std::shared_ptr<PixelFile> read_layout(const Attributes& top, DcmDataset& dataset, DcmElement& pixels,
                                       const DicomFile& source);

/// Just `count` numbers of an earthly size, or none if the attribute is absent.
std::vector<double> sensible_numbers(const Attributes& frame, const DcmTagKey& tag, size_t count,
                                     const std::filesystem::path& file);

void read_geometry(const Attributes& frame, const std::filesystem::path& file, Image& image);

/// The attributes that hold for all frames: the shared functional groups, and then the file's own.
Attributes shared_by_frames(const Attributes& top);

/// One for each frame, or none.
std::vector<DcmItem*> frame_groups(const Attributes& top, const PixelFile& file);

}  // namespace mri::scans::dicom
