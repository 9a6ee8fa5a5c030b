#include "volumes/src/layouts/number_cells.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mri/base/error.h"
#include "volumes/internal/tables/disguises.h"
#include "volumes/src/layouts/column_codes.h"

namespace mri {
namespace {

void note_left_out(const Table& table, size_t column, const std::vector<std::string>& cells, Log& log) {
  int left_out = 0;
  for (size_t row = 0; row < cells.size(); ++row)
    left_out += cells[row].empty() && !is_unknown(cell_at(table.rows()[row], column)) ? 1 : 0;
  if (left_out > 0)
    log.note(fmt::format("--unknown leaves out {} cells of column {}.", left_out, shown(table.columns()[column])));
}

// A time of 0 is real, so beside covariates an --unknown 0 is meant for those.
std::vector<std::string> unknown_amounts(const Table& table, size_t column, const DataOptions& options,
                                         bool holds_times) {
  const std::string& name = table.columns()[column];
  std::vector<std::string> words = options_for_column(table, name, options).unknown;
  if (holds_times && !options.covariates.empty() && !names_column(options.unknown, name))
    std::erase_if(words, [](const std::string& word) { return parse_number(word) == 0.0; });
  return words;
}

void refuse_missing_codes(const Table& table, const NumberColumn& numbers) {
  const std::vector<double> codes = find_missing_codes(numbers.values);
  if (codes.empty()) return;
  std::vector<double> others = numbers.values;
  std::erase_if(others, [&](double value) { return std::isnan(value) || std::ranges::count(codes, value) > 0; });
  const size_t row = std::ranges::find(numbers.values, codes.front()) - numbers.values.begin();
  throw Error(
      fmt::format("{0} has {1} in column {2}, which looks like a code for a missing value: the others run from {3} to "
                  "{4}. If it is "
                  "one, give --unknown {5}. If it is real, give --unknown {6}.",
                  table.where(table.rows()[row]), codes.front(), shown(numbers.name), std::ranges::min(others),
                  std::ranges::max(others), shown(fmt::format("{}:{}", numbers.name, fmt::join(codes, ","))),
                  shown(numbers.name + ":none")));
}

}  // namespace

std::string_view known_cell_at(const CsvRow& row, std::optional<size_t> column, const DataOptions& options) {
  const std::string_view cell = trimmed(cell_at(row, column));
  return is_listed(cell, options.unknown) ? "" : cell;
}

NumberColumn read_amounts(const Table& table, size_t column, const DataOptions& options, bool holds_times, Log& log) {
  const std::vector<std::string> unknown = unknown_amounts(table, column, options, holds_times);
  NumberColumn numbers = read_numbers(table, column, unknown);
  note_left_out(table, column, numbers.cells, log);
  if (!numbers.unit.empty())
    log.note(fmt::format("Column {} is read as numbers, in {}.", shown(numbers.name), numbers.unit));
  if (names_column(options.unknown, numbers.name) && find_name(unknown, "none")) return numbers;
  refuse_dates(table, numbers, holds_times);
  refuse_missing_codes(table, numbers);
  return numbers;
}

std::vector<std::string> read_covariate_cells(const Table& table, const Covariate& covariate,
                                              const DataOptions& options, Log& log) {
  const size_t column = table.require(covariate.name, "--covariates");
  if (covariate.categories.empty()) return read_amounts(table, column, options, false, log).cells;
  refuse_formulas(table, column);
  const DataOptions own = options_for_column(table, covariate.name, options);
  std::vector<std::string> cells;
  cells.reserve(table.rows().size());
  for (const CsvRow& row : table.rows()) cells.emplace_back(known_cell_at(row, column, own));
  note_left_out(table, column, cells, log);
  return cells;
}

}  // namespace mri
