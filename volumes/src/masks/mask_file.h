#pragma once

#include <filesystem>

#include "mri/volumes/volume.h"
#include "volumes/internal/masks/classes.h"

namespace mri {

/// A mask with one class a voxel, on its file's own grid.
struct Mask {
  Volume labels;  ///< int16_t, without rescales
  /// Those that have a name and any voxel, each with the value that it got.
  std::vector<MaskClass> segments = {};
  /// Whether its values stand for names, as in DICOM and in layers, and were not themselves drawn.
  bool goes_by_name = false;
  /// Whether its grid is just the box around what was drawn, so that its size says nothing.
  bool is_box = false;
  std::string frame_of_reference = {};
};

/// From a file of whole numbers, a segmentation of 3D Slicer's, a DICOM SEG or an RTSTRUCT, or from a folder with one
/// such. `classes` chooses and numbers named segments. Where they overlap, the smaller wins. Throws an Error.
Mask read_mask(const std::filesystem::path& path, const Grid& scan, const std::vector<MaskClass>& classes);

}  // namespace mri
