#pragma once

// Slices that are stored as PNG, TIFF or JPEG.

#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/scalars.h"

namespace mri::scans {

bool is_picture(const std::filesystem::path& file);

/// A stack for the files of each folder whose names differ in just their last changing number, in its order.
void list_pictures(const std::vector<std::filesystem::path>& files, Listing& listing);

struct PictureFile {
  std::array<int64_t, 3> shape;  ///< pages, rows and columns
  ScalarType type;
  std::vector<char> greys = {};  ///< only if asked for
};

/// Through ITK. Throws an Error, also for a picture in colour.
PictureFile read_picture(const std::filesystem::path& file, bool with_greys);

}  // namespace mri::scans
