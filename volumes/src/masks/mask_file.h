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
  std::vector<int> values = {};                   ///< of its classes, from the least up
  std::vector<std::string> structure_files = {};  ///< if it is a folder of binary masks, their names
};

struct MaskReading {
  std::vector<MaskClass> classes = {};  ///< they choose, number and join segments and values
  std::vector<double> unknown = {};     ///< the values that become unknown_voxel
  bool files_are_names = false;         ///< a folder's only binary mask is the structure that it is called, too
};

/// From a file of whole numbers, a segmentation of 3D Slicer's, a DICOM SEG or an RTSTRUCT, from a folder with one
/// such, or from a binary volume for each class. Where segments overlap, the smaller wins. Throws an Error.
Mask read_mask(const std::filesystem::path& path, const Grid& scan, const MaskReading& reading);

/// Whether a mask without names holds just 255 where the one class is `value` 1, or the reverse.
bool is_other_binary(const std::vector<int>& values, const std::vector<MaskClass>& segments, int value);

/// Gives such a mask that value, and leaves any other as it is.
void respell_binary(Mask& mask, int value);

}  // namespace mri
