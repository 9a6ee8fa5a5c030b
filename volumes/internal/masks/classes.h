#pragma once

#include <set>
#include <string>
#include <vector>

#include "mri/volumes/dataset.h"

namespace mri {

inline constexpr size_t most_mask_classes = 255;

/// A value of a mask, with the name of the segments that get it.
struct MaskClass {
  int value = 0;
  std::string name = {};  ///< may be empty, or in --classes a pattern

  /// What tables call it.
  [[nodiscard]] std::string label() const { return name.empty() ? std::to_string(value) : name; }
  auto operator<=>(const MaskClass&) const = default;
};

/// The same for two spellings of one name, such as "Left Kidney" and "left_kidney".
std::u32string segment_key(const std::string& name);

/// From the words of --classes: each a value, a name, or VALUE=NAME. A name alone takes the next value, and
/// NAME|NAME gives two the same. A name that is a number, or *, also takes such values of masks without names.
std::vector<MaskClass> parse_mask_classes(const std::vector<std::string>& words);

/// The reverse, with one word for each value, in order.
std::vector<std::string> format_mask_classes(const std::vector<MaskClass>& classes);

/// The first that has each value, in the order of the values.
std::vector<MaskClass> one_for_each_value(std::vector<MaskClass> classes);

bool has_names(const std::vector<MaskClass>& classes);

/// The value that all of them have, or else 0.
int sole_value(const std::vector<MaskClass>& classes);

/// The value that a file's segment gets, or 0 if it is left out. Unless `classes` has names, that is its own.
int value_for(const MaskClass& segment, const std::vector<MaskClass>& classes);

/// From the words of --regions. Throws an Error.
std::vector<MaskRegion> parse_regions(const std::vector<std::string>& words, const std::vector<MaskClass>& classes);
/// The classes that a cell of the column `annotated` names. The text of an Error follows "exam 0013".
std::set<int> annotated_values(std::string_view cell, const std::vector<MaskClass>& classes);

/// Such as: 1 = "liver", 2 = "tumour"
std::string describe(const std::vector<MaskClass>& classes);

}  // namespace mri
