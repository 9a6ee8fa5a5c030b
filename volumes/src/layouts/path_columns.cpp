#include "volumes/internal/layouts/path_columns.h"

#include <algorithm>

#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/locator.h"

namespace mri {

std::set<size_t> path_columns(const Table& table, const DatasetRequest& request) {
  const DataOptions& options = request.data;
  const Locator locator(table, request);
  std::vector<std::string> names = {"mask"};
  for (const std::string& series : locator.series()) names.push_back("mask_" + series);
  if (options.path_pattern.empty() && options.series_table.empty()) {
    names.push_back(options.path_column);
    for (const std::string& series : locator.series()) names.push_back(options.path_column + '_' + series);
    // A model whose one series has no name takes a series of any.
    const bool any_name = locator.series() == std::vector{std::string(lone_series)} && !table.find(options.path_column);
    for (const std::string& column : table.columns()) {
      if (any_name && name_key(column).starts_with(name_key(options.path_column) + '_')) names.push_back(column);
    }
  }

  // A column that an option gives another job, such as a label called "mask", has that one.
  std::vector<std::string> others = {options.id_column, options.patient_column, options.split_column};
  for (const auto* named : {&options.labels, &options.ordinal, &options.covariates, &options.by})
    others.insert(others.end(), named->begin(), named->end());
  for (const auto& [kind, columns] : options.outcomes) others.insert(others.end(), columns.begin(), columns.end());
  std::set<size_t> places;
  for (const std::string& name : names) {
    const bool is_scans = name_key(name) == name_key(options.path_column);
    if (const std::optional<size_t> place = table.find(name); place && (is_scans || !find_name(others, name)))
      places.insert(*place);
  }
  for (const size_t place : locator.pattern_columns()) places.erase(place);
  return places;
}

}  // namespace mri
