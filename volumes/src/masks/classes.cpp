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

namespace {

constexpr std::string_view any_class = "*";

std::vector<std::string> parts_between(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t first = 0, end = 0; first < text.size(); first = end + 1) {
    end = std::min(text.find_first_of(separators, first), text.size());
    if (const std::string_view part = trimmed(text.substr(first, end - first)); !part.empty()) parts.emplace_back(part);
  }
  return parts;
}

std::pair<std::optional<double>, std::vector<std::string>> value_and_names(const std::string& word) {
  const size_t equals = word.find('=');
  const std::string before(trimmed(word.substr(0, equals)));
  std::vector<std::string> names = parts_between(equals == std::string::npos ? word : word.substr(equals + 1), "|");
  if (const std::optional<double> number = parse_number(before))
    return {number, equals == std::string::npos ? std::vector<std::string>() : names};
  const bool are_values = !names.empty() && std::ranges::all_of(names, is_digits);
  if (!are_values && names != std::vector{std::string(any_class)}) return {std::nullopt, parts_between(word, "|")};
  const std::optional<double> first = parse_number(names.front());
  if (equals != std::string::npos) names.insert(names.begin(), before);
  return {first, names};
}

// The class that takes a value which is not its own: by its number, or else by *.
std::optional<int> joined_value(int value, const std::vector<MaskClass>& classes) {
  const auto by_number = std::ranges::find(classes, std::to_string(value), &MaskClass::name);
  if (by_number != classes.end()) return by_number->value;
  const auto any = std::ranges::find(classes, any_class, &MaskClass::name);
  const bool is_taken = any == classes.end() || std::ranges::count(classes, value, &MaskClass::value) > 0;
  return is_taken ? std::nullopt : std::optional(any->value);
}

std::optional<int> value_called(const std::string& word, const std::vector<MaskClass>& classes) {
  const int value = value_for({0, word}, classes);
  if (const std::optional<double> number = parse_number(word); number >= 1.0 && number <= double{INT16_MAX}) {
    const int joined = value_for({static_cast<int>(*number)}, classes);
    if (std::ranges::count(classes, joined, &MaskClass::value) > 0) return joined;
  }
  return value > 0 ? std::optional(value) : std::nullopt;
}

std::string labels_in(const std::vector<MaskClass>& classes) {
  std::vector<std::string> labels;
  std::ranges::transform(one_for_each_value(classes), std::back_inserter(labels), &MaskClass::label);
  return fmt::to_string(fmt::join(labels, ", "));
}

}  // namespace

std::u32string segment_key(const std::string& name) { return caseless(name_key(name)); }

std::vector<MaskClass> parse_mask_classes(const std::vector<std::string>& words) {
  std::vector<MaskClass> classes;
  int greatest = 0;
  for (const std::string& word : words) {
    auto [number, names] = value_and_names(word);
    const double value = number.value_or(greatest + 1);
    if (value < 1 || value > INT16_MAX || value != static_cast<int>(value) || (!number && names.empty())) {
      throw Error(fmt::format(
          "For masks, --classes takes their values from 1 up, or the names of their segments, not {}.", shown(word)));
    }
    greatest = std::max(greatest, static_cast<int>(value));
    // Such a class is called by its value.
    if (names.empty() || names.front() == any_class || (names.size() > 1 && std::ranges::all_of(names, is_digits)))
      classes.push_back({static_cast<int>(value)});
    for (const std::string& name : names) {
      if (std::ranges::count(classes, segment_key(name), [](const MaskClass& each) { return segment_key(each.name); }) >
          0)
        throw Error(fmt::format("--classes names {} twice.", shown(name)));
      classes.push_back({static_cast<int>(value), name});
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
  if (!has_names(classes)) return segment.value;
  if (segment.name.empty()) return joined_value(segment.value, classes).value_or(segment.value);
  for (const MaskClass& wanted : classes) {
    if (segment_key(wanted.name) == segment_key(segment.name)) return wanted.value;
  }
  for (const MaskClass& wanted : classes) {
    if (wanted.name.empty() ? wanted.value == segment.value : fits_pattern(wanted.name, segment.name))
      return wanted.value;
  }
  return joined_value(segment.value, classes).value_or(0);
}

std::vector<MaskRegion> parse_regions(const std::vector<std::string>& words, const std::vector<MaskClass>& classes) {
  std::vector<MaskRegion> regions;
  std::vector<std::string> taken;
  std::ranges::transform(one_for_each_value(classes), std::back_inserter(taken), &MaskClass::label);
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    MaskRegion& region = regions.emplace_back(std::string(trimmed(word.substr(0, equals))));
    const std::vector<std::string> parts =
        parts_between(equals == std::string::npos ? "" : word.substr(equals + 1), "|");
    if (region.name.empty() || parts.empty())
      throw Error(
          fmt::format("--regions takes names with their classes, as in 'whole=1|2,core=2', not {}.", shown(word)));
    if (find_name(taken, region.name))
      throw Error(fmt::format("--regions has {}, which is the name of a class or another region.", shown(region.name)));
    taken.push_back(region.name);
    for (const std::string& part : parts) {
      const std::optional<int> value = value_called(part, classes);
      if (!value)
        throw Error(fmt::format("--regions names {}, and the classes are {}.", shown(part), labels_in(classes)));
      if (std::ranges::count(region.values, *value) == 0) region.values.push_back(*value);
    }
  }
  return regions;
}

std::set<int> annotated_values(std::string_view cell, const std::vector<MaskClass>& classes) {
  std::set<int> values;
  if (is_unknown(cell) && name_key(cell) != "none") cell = "all";
  for (const std::string& part : parts_between(cell, ",;|+")) {
    // A name may hold spaces.
    for (const std::string& word : value_called(part, classes) ? std::vector{part} : parts_between(part, " ")) {
      if (const std::optional<int> value = value_called(word, classes)) {
        values.insert(*value);
      } else if (name_key(word) == "all") {
        for (const MaskClass& one : classes) values.insert(one.value);
      } else if (name_key(word) != "none") {
        throw Error(fmt::format("has {} in column \"annotated\". Use all, none, or some of the classes: {}.",
                                shown(word), labels_in(classes)));
      }
    }
  }
  return values;
}

std::string describe(const std::vector<MaskClass>& classes) {
  std::vector<std::string> items;
  items.reserve(classes.size());
  for (const auto& [value, name] : classes)
    items.push_back(value == 0 ? shown(name) + " left out" : fmt::format("{} = {}", value, shown(name)));
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace mri
