#include "volumes/src/layouts/mask_columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mri/base/error.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

bool is_in_learned_column(const std::string& word, const Table& table, const DatasetRequest& request,
                          const Roster& roster) {
  std::vector<std::string> names = request.data.covariates;
  std::ranges::transform(roster.targets, std::back_inserter(names), &Target::name);
  for (const OutcomeReader& reader : request.outcomes)
    std::ranges::copy(reader.outcome.columns, std::back_inserter(names));
  return std::ranges::any_of(names, [&](const std::string& name) {
    const std::optional<size_t> column = table.find(name);
    return std::ranges::any_of(table.rows(),
                               [&](const CsvRow& row) { return is_listed(cell_at(row, column), {word}); });
  });
}

}  // namespace

std::vector<std::optional<size_t>> find_mask_columns(const Table& table, const DatasetRequest& request,
                                                     Roster& roster) {
  const DataOptions& options = request.data;
  if (!options.has_masks() || !request.reads_masks) return {};
  const bool fit = request.purpose == Purpose::fit;
  const auto has_own = [&](const std::string& series) { return table.find("mask_" + series).has_value(); };
  // For --segment, a mask of the first series alone is one of them all.
  const bool of_all =
      options.segment && (table.find("mask") || std::none_of(roster.series.begin() + 1, roster.series.end(), has_own));
  const bool finds = (fit || request.finds_mask_series) && !of_all;
  std::vector<std::optional<size_t>> columns;
  for (const std::string& series : roster.series) {
    const bool wanted = options.mask_series.empty() ? finds : find_name(options.mask_series, series).has_value();
    columns.push_back(wanted ? table.find("mask_" + series) : std::nullopt);
    if (columns.back() && (fit || options.mask_series.empty())) roster.mask_series.push_back(series);
  }
  if (fit && !options.mask_series.empty() && roster.mask_series.size() != options.mask_series.size())
    throw Error("--mask-series must name series that are used, and that each have a column mask_<series>.");
  if (!roster.mask_series.empty() && table.find("mask"))
    throw Error("The table has a column mask, and columns mask_<series> too. Keep one kind.");
  if (!roster.mask_series.empty() || !options.mask_series.empty()) return columns;
  const std::optional<size_t> of_first = table.find("mask_" + roster.series.front());
  if (of_first && !table.find("mask")) return {of_first};
  return {fit ? table.require("mask", options.segment ? "--segment" : "--with-masks") : table.find("mask")};
}

std::vector<double> unknown_in_masks(const Table& table, const DatasetRequest& request, const Roster& roster,
                                     Log& log) {
  const DataOptions& options = request.data;
  if (!options.has_masks()) return {};
  const std::vector<MaskClass> declared = parse_mask_classes(options.classes_of_masks());
  std::vector<double> values;
  std::string column;
  for (std::string word : options.unknown) {
    if (const size_t colon = word.rfind(':'); colon != std::string::npos) {
      column = name_key(word.substr(0, colon));
      word.erase(0, colon + 1);
    }
    const std::optional<double> value = parse_number(word);
    const bool is_class = std::ranges::count(declared, value.value_or(0), &MaskClass::value) > 0;
    if (options.segment || column == "mask" || column.starts_with("mask_")) {
      if (!value || is_class)
        throw Error(fmt::format("For masks, --unknown takes a number that is no class, not {}.", shown(word)));
      values.push_back(*value);
    } else if (value && column.empty() && !request.masks_only_centre && *value != 0 && !is_class &&
               (*value < 0 || !is_in_learned_column(word, table, request, roster))) {
      values.push_back(*value);
    }
  }
  if (!values.empty() && request.reads_masks)
    log.note(fmt::format("In masks, {} counts as not annotated.", fmt::join(values, " or ")));
  return values;
}

}  // namespace mri
