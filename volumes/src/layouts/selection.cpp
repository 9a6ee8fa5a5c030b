#include "volumes/src/layouts/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

Selection::Selection(const std::vector<std::string>& words) {
  std::vector<std::string> common;
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  std::vector<std::string>* terms = &common;
  for (const std::string& word : words) {
    const size_t colon = word.find(':');
    if (colon >= word.find('=')) {
      terms->push_back(word);
      continue;
    }
    const std::string name(trimmed(word.substr(0, colon)));
    auto group = std::ranges::find(groups, name_key(name), [](const auto& known) { return name_key(known.first); });
    if (group == groups.end()) group = groups.emplace(group, name, common);
    terms = &group->second;
    terms->push_back(word.substr(colon + 1));
  }
  const auto parse = [](const auto& list) { return Selector::parse(fmt::to_string(fmt::join(list, ","))); };
  for_all_ = parse(common);
  for (const auto& [name, list] : groups) by_series_.emplace_back(name, parse(list));
}

std::vector<std::string> Selection::series() const {
  const auto names = std::views::keys(by_series_);
  return {names.begin(), names.end()};
}

bool Selection::names(std::string_view series) const { return find_name(this->series(), series).has_value(); }

Selector Selection::of(std::string_view series) const {
  const std::optional<size_t> own = find_name(this->series(), series);
  return own ? by_series_[*own].second : for_all_;
}

void Selection::check_against(const std::vector<std::string>& known) const {
  for (const std::string& name : series()) {
    if (find_name(known, name)) continue;
    throw Error(
        fmt::format("--select names a series {}, and the series are: {}.", shown(name), fmt::join(known, ", ")));
  }
}

}  // namespace mri
