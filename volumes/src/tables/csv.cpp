#include "volumes/internal/tables/csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// Apostrophes are looked past, so that text which already starts with one gets another and survives reading.
bool looks_like_formula(std::string_view text) {
  const size_t first = text.find_first_not_of("' \t\r\n");
  return first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos;
}

class RowReader {
 public:
  RowReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // The next row that is not blank.
  std::optional<CsvRow> next() {
    while (!rest_.empty()) {
      CsvRow row{++number_, {}};
      row.cells.reserve(width_);
      do {
        if (row.cells.size() == max_table_columns) {
          throw Error(fmt::format("row {}: more than {} columns.", number_, max_table_columns));
        }
        if (++cells_ > max_table_cells)
          throw Error(fmt::format("row {}: more than {} cells in all.", number_, max_table_cells));
        row.cells.push_back(cell());
      } while (take(separator_));
      width_ = row.cells.size();
      take('\r');
      take('\n');
      if (std::ranges::any_of(row.cells, [](const std::string& cell) { return !trimmed(cell).empty(); })) return row;
    }
    return std::nullopt;
  }

 private:
  bool take(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string cell() {
    while (take(' ')) continue;
    std::string text = take('"') ? quoted() : std::string();
    const auto ends_cell = [&](char c) { return c == separator_ || c == '\n' || c == '\r'; };
    const size_t end = std::ranges::find_if(rest_, ends_cell) - rest_.begin();
    text += trimmed(rest_.substr(0, end));
    rest_.remove_prefix(end);
    return without_formula_guard(std::move(text));
  }

  std::string quoted() {
    std::string text;
    while (true) {
      const size_t end = rest_.find('"');
      if (end == std::string_view::npos) {
        throw Error(fmt::format("row {}: a quotation mark opens a cell and nothing closes it.", number_));
      }
      text += rest_.substr(0, end);
      rest_.remove_prefix(end + 1);
      if (!take('"')) return text;
      text += '"';
    }
  }

  std::string_view rest_;
  char separator_;
  int number_ = 0;
  size_t cells_ = 0;
  size_t width_ = 0;  // of the last row
};

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, const std::function<bool(const CsvRow&)>& starts_table) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());

  std::optional<RowReader> reader;
  std::vector<CsvRow> rows;
  std::string failure;
  // The comma comes last, since it may be a decimal one.
  for (const char separator : {'\t', ';', ','}) {
    RowReader candidate(text, separator);
    try {
      std::optional<CsvRow> row = candidate.next();
      for (size_t seen = 1; row && !starts_table(*row); ++seen) {
        row = seen < max_title_rows ? candidate.next() : std::nullopt;
      }
      if (row && (rows.empty() || row->number < rows[0].number ||
                  (row->number == rows[0].number && row->cells.size() > rows[0].cells.size()))) {
        rows = {std::move(*row)};
        reader = candidate;
      }
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  if (!reader && !failure.empty()) throw Error(failure);
  while (std::optional<CsvRow> row = reader ? reader->next() : std::nullopt) rows.push_back(std::move(*row));
  return rows;
}

std::string without_formula_guard(std::string cell) {
  if (cell.starts_with('\'') && looks_like_formula(cell)) cell.erase(0, 1);
  return cell;
}

std::string csv_cell(std::string_view text) {
  std::string cell = fmt::format("{}{}", looks_like_formula(text) ? "'" : "", text);
  if (text.find_first_of("\",;\t\r\n") == std::string_view::npos && trimmed(text) == text) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace mri
