#pragma once

#include <set>

#include "mri/volumes/dataset.h"
#include "volumes/internal/masks/classes.h"

// Annotation tools number segments as they are drawn, so across a data set only their names can be trusted.

namespace mri {

/// What one mask says of its values. The fields are those of Mask.
struct MaskNames {
  std::vector<MaskClass> segments;
  bool goes_by_name;
  std::vector<int> values;
  std::vector<std::string> structure_files = {};
};

/// Those of `masks` that are the only file in their folder and got no name, though the others show that files are
/// called after their structures. They are to be read again with MaskReading::files_are_names.
std::vector<size_t> lone_structures(const std::vector<MaskNames>& masks);

/// If the masks disagree on which value a name has, and `given` is empty: a value for each name, in alphabetical order,
/// to read them again with. Otherwise nothing, and what is still doubtful is a warning or an Error.
std::vector<MaskClass> agree_on_numbers(const std::vector<MaskNames>& masks, const std::vector<MaskClass>& given,
                                        Purpose purpose, Log& log);

/// Tools save a binary mask as 0 and 1, or as 0 and 255. Gives the value to respell_binary() them with, or 0. Throws,
/// naming `option`, if masks with small values lie beside masks with grey levels in any other way.
int agree_on_binary_value(const std::vector<MaskNames>& masks, const std::vector<MaskClass>& given,
                          std::string_view option);

/// A class for each value, with its name if the masks go by names.
std::vector<MaskClass> classes_called(const std::set<int>& values, const std::vector<MaskNames>& masks);

}  // namespace mri
