#include "volumes/src/layouts/event_column.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/column_codes.h"
#include "volumes/src/layouts/labels.h"

namespace mri {
namespace {

// An --unknown 0 is for some other column, since here it would leave out all who are censored.
DataOptions codes_of_events(const Table& table, const std::string& name, const DataOptions& options) {
  DataOptions codes = options_for_column(table, name, options);
  if (!names_column(options.unknown, name))
    std::erase_if(codes.unknown, [](const std::string& word) { return parse_label(word, {}).has_value(); });
  return codes;
}

// A value that several exams have is a code, and no slip of one row.
void refuse_other_codes(const Table& table, const NumberColumn& events) {
  std::map<std::string, int> strays;
  for (size_t row = 0; row < events.cells.size(); ++row) {
    if (std::isnan(events.values[row]) && !events.cells[row].empty()) ++strays[class_name(events.cells[row])];
  }
  const bool has_both = std::ranges::count(events.values, 0.0) > 0 && std::ranges::count(events.values, 1.0) > 0;
  if (strays.empty() || (has_both && std::ranges::max(std::views::values(strays)) == 1)) return;
  std::vector<std::string> told;
  for (const auto& [value, count] : strays | std::views::take(5))
    told.push_back(fmt::format("{} in {} rows", shown(value), count));
  throw Error(fmt::format(
      "{}: column {} has {}, and an event is 1 or 0. Name the codes of the event in --positive and those of censoring "
      "in --negative, as in --positive 2 --negative 1, or leave a code out with --unknown.",
      table.file().string(), shown(events.name), fmt::join(told, ", ")));
}

}  // namespace

NumberColumn read_events(const Table& table, size_t column, const DataOptions& options) {
  refuse_formulas(table, column);
  NumberColumn events{table.columns()[column]};
  const DataOptions codes = codes_of_events(table, events.name, options);
  check_grade_one(table, column, codes);
  const bool empty_is_censored = std::ranges::any_of(codes.negative, is_unknown);
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = table.shape_fault(row).empty() ? trimmed(cell_at(row, column)) : "";
    const std::optional<float> event = empty_is_censored && is_unknown(cell) ? 0.0F : parse_label(cell, codes);
    events.values.push_back(event.value_or(NAN));
    events.cells.emplace_back(!event ? cell : *event == 1 ? "1" : *event == 0 ? "0" : "");
  }
  refuse_other_codes(table, events);
  const bool any_known = std::ranges::any_of(events.values, [](double event) { return !std::isnan(event); });
  if (any_known && is_named_for_censoring(events.name) && codes.positive.empty()) {
    throw Error(
        fmt::format("{}: by its name, column {} may have 1 for censored and 0 for the event, or the reverse. If 1 is "
                    "censored, give "
                    "--positive 0 --negative 1. If 1 is the event, give --positive 1 --negative 0.",
                    table.file().string(), shown(events.name)));
  }
  return events;
}

}  // namespace mri
