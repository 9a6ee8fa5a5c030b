#include "volumes/src/tables/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mri/volumes/error.h"
#include "volumes/src/support/files.h"
#include "volumes/src/tables/cells.h"

namespace mri {

std::vector<CsvRow> read_csv(const std::filesystem::path& file,
                             const std::function<bool(const CsvRow&)>& starts_table) {
  std::error_code unreadable;
  if (file_size(file, unreadable) > max_table_bytes && !unreadable) {
    throw Error(fmt::format("{} is larger than the {} MiB that a table may be.", file.string(), max_table_bytes >> 20));
  }
  const std::string text = read_file(file);
  if (trimmed(text).empty()) throw Error(fmt::format("{} is empty.", file.string()));
  if (text.find('\0') != std::string::npos) {
    throw Error(fmt::format("{} holds NUL bytes, as a workbook or UTF-16 text does. Save the table as CSV UTF-8.",
                            file.string()));
  }
  try {
    return parse_csv(text, starts_table);
  } catch (const Error& error) {
    throw Error(fmt::format("{}, {}", file.string(), error.what()));
  }
}

Table::Table(std::filesystem::path file, const std::string& id_column) : file_(std::move(file)) {
  const std::string id_key = name_key(id_column);
  std::string widest;
  size_t most_cells = 0;
  rows_ = read_csv(file_, [&](const CsvRow& row) {
    if (row.cells.size() > most_cells) {
      most_cells = row.cells.size();
      widest = fmt::format("Row {} has {}", row.number, shown(fmt::to_string(fmt::join(row.cells, ", "))));
    }
    return std::ranges::count(row.cells, id_key, name_key) > 0;
  });
  if (rows_.empty()) {
    throw Error(
        fmt::format("{} has no header with a column {}. {}. Give the column of exam ids that name; in a manifest, "
                    "--id-column can name another.",
                    file_.string(), shown(id_column), widest.empty() ? "It is blank" : widest));
  }
  for (const std::string& name : rows_.front().cells) columns_.emplace_back(trimmed(name));
  while (columns_.size() > 1 && columns_.back().empty()) columns_.pop_back();
  rows_.erase(rows_.begin());
  if (rows_.empty()) throw Error(fmt::format("{} has a header and no rows.", file_.string()));
}

std::optional<size_t> Table::find(std::string_view name) const {
  if (std::ranges::count(columns_, name_key(name), name_key) > 1) {
    throw Error(fmt::format("{} has two columns called {}. Rename one.", file_.string(), shown(name)));
  }
  return find_name(columns_, name);
}

size_t Table::require(std::string_view name, std::string_view option) const {
  if (const std::optional<size_t> column = find(name)) return *column;
  throw Error(fmt::format("{} has no column {} ({}). Its columns are: {}.", file_.string(), shown(name), option,
                          fmt::join(columns_, ", ")));
}

std::string Table::where(const CsvRow& row) const {
  return fmt::format("{}, row {}", file_.filename().string(), row.number);
}

std::string Table::shape_fault(const CsvRow& row) const {
  size_t count = row.cells.size();
  while (count > columns_.size() && row.cells[count - 1].empty()) --count;
  if (count == columns_.size()) return "";
  return fmt::format("has {} cells, and the header has {}. {}", count, columns_.size(),
                     count < columns_.size() ? "Complete the row or delete it."
                                             : "Quote a cell that holds the separator, or name every column.");
}

std::string_view cell_at(const CsvRow& row, std::optional<size_t> column) {
  return column && *column < row.cells.size() ? std::string_view(row.cells[*column]) : std::string_view();
}

}  // namespace mri
