#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace mri {

inline constexpr size_t max_table_columns = 16'384;
inline constexpr size_t max_table_cells = 20'000'000;
/// The first row of a table must be among this many, not counting blank ones.
inline constexpr size_t max_title_rows = 50;

struct CsvRow {
  int number = 0;  ///< as a spreadsheet counts, from 1
  std::vector<std::string> cells;
};

/// The rows that are not blank, from the first one that `starts_table` accepts; empty if it accepts none. The separator
/// is the one of tab, semicolon and comma that gives such a row soonest. Throws an Error that begins with "row N".
std::vector<CsvRow> parse_csv(std::string_view text, const std::function<bool(const CsvRow&)>& starts_table);

/// Users' text as a cell: quoted where needed, and behind an apostrophe where a spreadsheet would take it for a
/// formula. parse_csv() undoes both. Not for numbers, since a negative one would become text.
std::string csv_cell(std::string_view text);

/// Without the apostrophe that csv_cell() may have put in front.
std::string without_formula_guard(std::string cell);

}  // namespace mri
