#include "volumes/src/masks/numbering.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

struct NameUse {
  std::string spelling;  // the first in alphabetical order, so that the order of rows has no say
  std::set<int> values;
};

using NameUses = std::map<std::u32string, NameUse>;

NameUses uses_of(const std::vector<MaskNames>& masks) {
  NameUses uses;
  const std::vector<size_t> lone = lone_structures(masks);
  for (size_t place = 0; place < masks.size(); ++place) {
    MaskNames mask = masks[place];
    if (std::ranges::binary_search(lone, place)) mask.segments = {{mask.values.at(0), mask.structure_files.front()}};
    for (const auto& [value, name] : mask.segments) {
      NameUse& use = uses.try_emplace(segment_key(name), name).first->second;
      use.spelling = std::min(use.spelling, name);
      use.values.insert(value);
    }
  }
  return uses;
}

std::string listed(const NameUses& uses) {
  constexpr size_t most_shown = 30;
  std::vector<std::string> names;
  for (const auto& [key, use] : uses | std::views::take(most_shown)) names.push_back(shown(use.spelling));
  return fmt::format("{}{}", fmt::join(names, ", "), uses.size() > most_shown ? " and more" : "");
}

// A misspelt name would give a class that no exam has.
void check_given_names(const NameUses& uses, const std::vector<MaskClass>& given) {
  for (const MaskClass& wanted : given) {
    const auto has_it = [&](const auto& named) { return named.second.values.contains(wanted.value); };
    if (wanted.name.empty() || is_digits(wanted.name) || std::ranges::any_of(uses, has_it)) continue;
    throw Error(fmt::format("--classes names {}, and no mask has such a segment. They have: {}.", shown(wanted.name),
                            listed(uses)));
  }
}

}  // namespace

std::vector<size_t> lone_structures(const std::vector<MaskNames>& masks) {
  std::vector<size_t> lone;
  if (std::ranges::none_of(masks, [](const MaskNames& mask) { return mask.structure_files.size() > 1; })) return lone;
  for (size_t place = 0; place < masks.size(); ++place) {
    if (masks[place].structure_files.size() == 1 && masks[place].segments.empty()) lone.push_back(place);
  }
  return lone;
}

std::vector<MaskClass> agree_on_numbers(const std::vector<MaskNames>& masks, const std::vector<MaskClass>& given,
                                        Purpose purpose, Log& log) {
  const NameUses uses = uses_of(masks);
  const bool all_named = std::ranges::all_of(masks, [&](const MaskNames& mask) {
    return mask.goes_by_name || !mask.segments.empty() || mask.values.empty() ||
           (!mask.structure_files.empty() && uses.contains(segment_key(mask.structure_files.front())));
  });
  if (has_names(given)) {
    if (purpose == Purpose::fit && all_named && !uses.empty()) check_given_names(uses, given);
    return {};
  }
  std::string doubt;
  bool renumber = false;
  std::map<int, std::string> name_of_value;
  for (const auto& [key, use] : uses) {
    const auto [earlier, fresh] = name_of_value.emplace(*use.values.begin(), use.spelling);
    if (use.values.size() > 1) {
      doubt = fmt::format("{} is {}", shown(use.spelling), fmt::join(use.values, " or "));
      renumber = true;
      break;
    }
    if (fresh) continue;
    doubt = fmt::format("{} is {} or {}", earlier->first, shown(earlier->second), shown(use.spelling));
    // Where the values themselves were drawn, two names for one are more likely two spellings.
    renumber = std::ranges::any_of(masks, &MaskNames::goes_by_name);
  }
  if (doubt.empty()) return {};
  const std::string fault = fmt::format("The masks number their segments in different ways: {}.", doubt);
  if (!renumber || !given.empty()) {
    log.warn(fault + " They are taken by their values. To go by their names, list those in --classes.");
    return {};
  }
  if (!all_named || uses.size() > most_mask_classes) {
    throw Error(fmt::format("{} Say which value each name gets, as in --classes 1=liver,2=tumour. They have: {}.",
                            fault, listed(uses)));
  }
  std::vector<MaskClass> classes;
  for (const auto& [key, use] : uses) classes.push_back({static_cast<int>(classes.size()) + 1, use.spelling});
  log.warn(fmt::format("{} They are taken by their names: {}. --classes 'tumour|GTV*' would make one class of several.",
                       fault, describe(classes)));
  return classes;
}

int agree_on_binary_value(const std::vector<MaskNames>& masks, const std::vector<MaskClass>& given,
                          std::string_view option) {
  if (!given.empty()) return sole_value(given);
  // The values of all masks that hold this one.
  const auto found_with = [&](int value) {
    std::set<int> found;
    for (const MaskNames& mask : masks) {
      if (std::ranges::binary_search(mask.values, value)) found.insert(mask.values.begin(), mask.values.end());
    }
    return found;
  };
  std::set<int> all, named;
  for (const MaskNames& mask : masks) {
    all.insert(mask.values.begin(), mask.values.end());
    for (const MaskClass& segment : mask.segments) named.insert(segment.value);
  }
  constexpr int least_grey = 100;
  if (!all.contains(1) || *all.rbegin() < least_grey) return 0;
  const int top = *all.rbegin();
  const std::set<int> counts = found_with(1), greys = found_with(top);
  if (std::ranges::any_of(counts, [&](int value) { return greys.contains(value); })) return 0;
  if (named.contains(1) && named.contains(top)) return 0;
  if (all == std::set{1, 255}) return named.contains(255) ? 255 : 1;
  throw Error(
      fmt::format("Some masks hold {} and others {}, and none holds both, as if two tools had saved the same classes. "
                  "If so, give them the same values. If these are all different classes, give {} {}.",
                  fmt::join(counts, ", "), fmt::join(greys, ", "), option, fmt::join(all, ",")));
}

std::vector<MaskClass> classes_called(const std::set<int>& values, const std::vector<MaskNames>& masks) {
  std::map<int, std::string> names;
  if (std::ranges::any_of(masks, &MaskNames::goes_by_name)) {
    for (const auto& [key, use] : uses_of(masks)) names.emplace(*use.values.begin(), use.spelling);
  }
  std::vector<MaskClass> classes;
  classes.reserve(values.size());
  for (const int value : values) classes.push_back({value, names[value]});
  return classes;
}

}  // namespace mri
