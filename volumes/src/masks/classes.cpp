#include "volumes/internal/masks/classes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <sstream>

#include "base/internal/letter_case.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

std::u32string segment_key(const std::string& name) { return caseless(name_key(name)); }

std::vector<MaskClass> parse_mask_classes(const std::vector<std::string>& words) {
  std::vector<MaskClass> classes;
  int greatest = 0;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::optional<double> number = parse_number(word.substr(0, equals));
    const double value = number.value_or(greatest + 1);
    const std::string name(trimmed(!number ? word : equals == std::string::npos ? "" : word.substr(equals + 1)));
    if (value < 1 || value > INT16_MAX || value != static_cast<int>(value) || (!number && name.empty())) {
      throw Error(fmt::format(
          "For masks, --classes takes their values from 1 up, or the names of their segments, not {}.", shown(word)));
    }
    greatest = std::max(greatest, static_cast<int>(value));
    if (name.empty()) classes.push_back({static_cast<int>(value)});
    std::istringstream alternatives(name);
    for (std::string one; std::getline(alternatives, one, '|');) {
      if (std::ranges::count(classes, segment_key(one), [](const MaskClass& each) { return segment_key(each.name); }) >
          0)
        throw Error(fmt::format("--classes names {} twice.", shown(one)));
      classes.push_back({static_cast<int>(value), std::string(trimmed(one))});
    }
  }
  return classes;
}

std::vector<std::string> format_mask_classes(const std::vector<MaskClass>& classes) {
  std::map<int, std::string> names;
  for (auto [value, name] : classes) {
    std::ranges::replace(name, '|', '?');
    std::string& all = names[value];
    all += all.empty() || name.empty() ? name : '|' + name;
  }
  std::vector<std::string> words;
  words.reserve(names.size());
  for (const auto& [value, all] : names) words.push_back(fmt::format("{}{}{}", value, all.empty() ? "" : "=", all));
  return words;
}

std::vector<MaskClass> one_for_each_value(std::vector<MaskClass> classes) {
  std::ranges::stable_sort(classes, {}, &MaskClass::value);
  classes.erase(std::ranges::unique(classes, {}, &MaskClass::value).begin(), classes.end());
  return classes;
}

bool has_names(const std::vector<MaskClass>& classes) {
  return !std::ranges::all_of(classes, &std::string::empty, &MaskClass::name);
}

int sole_value(const std::vector<MaskClass>& classes) {
  const int first = classes.empty() ? 0 : classes.front().value;
  return std::ranges::count(classes, first, &MaskClass::value) == std::ssize(classes) ? first : 0;
}

int value_for(const MaskClass& segment, const std::vector<MaskClass>& classes) {
  if (segment.name.empty() || !has_names(classes)) return segment.value;
  for (const MaskClass& wanted : classes) {
    if (segment_key(wanted.name) == segment_key(segment.name)) return wanted.value;
  }
  for (const MaskClass& wanted : classes) {
    if (wanted.name.empty() ? wanted.value == segment.value : fits_pattern(wanted.name, segment.name))
      return wanted.value;
  }
  return 0;
}

std::string describe(const std::vector<MaskClass>& classes) {
  std::vector<std::string> items;
  items.reserve(classes.size());
  for (const auto& [value, name] : classes)
    items.push_back(value == 0 ? shown(name) + " left out" : fmt::format("{} = {}", value, shown(name)));
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace mri
