#include "volumes/src/layouts/number_cells.h"

#include <fmt/format.h>

#include "mri/base/error.h"

namespace mri {
namespace {

// Such as 1,250.
bool may_be_thousands(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell.size() == comma + 4 && cell.front() != '0';
}

}  // namespace

std::string_view known_cell_at(const CsvRow& row, std::optional<size_t> column, const DataOptions& options) {
  const std::string_view cell = trimmed(cell_at(row, column));
  return is_listed(cell, options.unknown) ? "" : cell;
}

void check_number_column(const Table& table, size_t column, const DataOptions& options, Log& log) {
  const CsvRow* doubtful = nullptr;
  bool has_decimal_comma = false, has_no_comma = false;
  int left_out = 0;
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = known_cell_at(row, column, options);
    left_out += cell.empty() && !is_unknown(cell_at(row, column)) ? 1 : 0;
    if (!parse_number(cell)) continue;
    if (cell.find(',') == std::string_view::npos) {
      has_no_comma = true;
    } else if (!may_be_thousands(cell)) {
      has_decimal_comma = true;
    } else if (doubtful == nullptr) {
      doubtful = &row;
    }
  }
  const std::string name = shown(table.columns()[column]);
  if (left_out > 0) log.note(fmt::format("--unknown leaves out {} cells of column {}.", left_out, name));
  if (doubtful == nullptr || has_decimal_comma) return;
  const std::string doubt = fmt::format("{} has {} in column {}, whose comma may part decimals or thousands.",
                                        table.where(*doubtful), shown(cell_at(*doubtful, column)), name);
  if (has_no_comma) throw Error(doubt + " Write the column without commas.");
  // All its numbers are then off by one factor, if at all.
  log.warn(doubt + " It is read as a decimal comma.");
}

}  // namespace mri
