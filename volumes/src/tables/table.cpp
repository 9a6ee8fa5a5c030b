#include "volumes/internal/tables/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/internal/encoding.h"
#include "base/internal/files.h"
#include "base/internal/letter_case.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/tables/workbook.h"

namespace mri {
namespace {

using StartsTable = std::function<bool(const CsvRow&)>;

// The encoding that a byte-order mark announces. The mark itself decodes to UTF-8's, which the parser passes over.
std::string announced_encoding(std::string_view bytes) {
  using std::string_view_literals::operator""sv;
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  return bytes.starts_with("\xEF\xBB\xBF") ? "UTF-8" : "";
}

TableRows read_text(const std::filesystem::path& file, std::string text, const TableFormat& format,
                    const StartsTable& starts_table) {
  TableRows table;
  const auto say = [&](std::string_view fault) { return fmt::format("{} {}", file.string(), fault); };
  const std::string announced = announced_encoding(text);
  if (!format.sheet.empty()) table.warnings.push_back(say("is no workbook, so --sheet does not apply to it."));
  if (!announced.empty() && !format.encoding.empty() && !name_key(announced).starts_with(name_key(format.encoding)))
    table.warnings.push_back(say(fmt::format("says that it is {}, so --encoding does not apply to it.", announced)));
  try {
    const std::string& encoding = announced.empty() ? format.encoding : announced;
    if (!encoding.empty() && announced != "UTF-8") text = to_utf8(text, encoding);
  } catch (const Error& error) {
    throw Error(say(error.what()));
  }
  if (trimmed(text).empty()) throw Error(say("is empty."));
  if (text.find('\0') != std::string::npos)
    throw Error(say("holds NUL bytes. If it is UTF-16 without a byte-order mark, give --encoding utf-16le."));
  // Such bytes do no harm in a column that is not used, and elsewhere they are errors of their rows.
  if (!is_utf8(text)) {
    table.warnings.push_back(
        say("is not UTF-8. Name its encoding, as in --encoding windows-1252, which is what Excel "
            "writes in Western Europe and the Americas."));
  }
  try {
    table.rows = parse_csv(text, starts_table);
  } catch (const Error& error) {
    throw Error(fmt::format("{}, {}", file.string(), error.what()));
  }
  return table;
}

TableRows read_workbook(const std::filesystem::path& file, const TableFormat& format, const StartsTable& starts_table) {
  Workbook workbook(file);
  TableRows table{.from_workbook = true};
  std::vector<std::string> names;
  std::vector<std::string> with_table;
  for (const Workbook::Sheet& sheet : workbook.sheets()) {
    names.push_back(sheet.name);
    if (format.sheet.empty() ? sheet.hidden : caseless(sheet.name) != caseless(format.sheet)) continue;
    std::vector<CsvRow> rows = workbook.rows(sheet);
    const auto last_tried = rows.begin() + std::min(std::ssize(rows), int64_t{max_title_rows});
    const auto header = std::find_if(rows.begin(), last_tried, starts_table);
    if (header == last_tried) continue;
    with_table.push_back(shown(sheet.name));
    if (with_table.size() == 1) table.rows.assign(std::move_iterator(header), std::move_iterator(rows.end()));
  }
  if (!format.sheet.empty() && std::ranges::count(names, caseless(format.sheet), caseless) == 0) {
    throw Error(fmt::format("{} has no sheet {} (--sheet). It has: {}.", file.string(), shown(format.sheet),
                            fmt::join(names, ", ")));
  }
  if (with_table.size() > 1) {
    table.warnings.push_back(
        fmt::format("{} has a table on each of the sheets {}, and only the first is read. --sheet "
                    "names another.",
                    file.string(), fmt::join(with_table, ", ")));
  }
  if (!format.encoding.empty())
    table.warnings.push_back(fmt::format("{} is a workbook, so --encoding does not apply to it.", file.string()));
  // Each cell knows its column, so a short row lacks nothing, and a remark beside the table shifts nothing.
  const size_t width = table.rows.empty() ? 0 : table.rows.front().cells.size();
  for (CsvRow& row : table.rows) {
    workbook.spend(static_cast<int64_t>(width - std::min(width, row.cells.size())), 0);
    row.cells.resize(width);
  }
  std::erase_if(table.rows, [](const CsvRow& row) { return std::ranges::all_of(row.cells, &std::string::empty); });
  return table;
}

}  // namespace

TableRows read_table_rows(const std::filesystem::path& file, const TableFormat& format,
                          const StartsTable& starts_table) {
  std::error_code unreadable;
  if (file_size(file, unreadable) > max_table_bytes && !unreadable) {
    throw Error(fmt::format("{} is larger than the {} MiB that a table may be.", file.string(), max_table_bytes >> 20));
  }
  std::string bytes = read_file(file);
  if (bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw Error(fmt::format("{} is an old .xls workbook, or has a password. Save it as .xlsx without one, or as CSV.",
                            file.string()));
  }
  return starts_as_zip(bytes) ? read_workbook(file, format, starts_table)
                              : read_text(file, std::move(bytes), format, starts_table);
}

Table::Table(std::filesystem::path file, const std::string& id_column, const TableFormat& format)
    : file_(std::move(file)) {
  const std::string id_key = name_key(id_column);
  std::string widest;
  size_t most_cells = 0;
  TableRows read = read_table_rows(file_, format, [&](const CsvRow& row) {
    if (row.cells.size() > most_cells) {
      most_cells = row.cells.size();
      widest = fmt::format("Row {} has {}", row.number, shown(fmt::to_string(fmt::join(row.cells, ", "))));
    }
    return std::ranges::count(row.cells, id_key, name_key) > 0;
  });
  rows_ = std::move(read.rows);
  warnings_ = std::move(read.warnings);
  is_workbook_ = read.from_workbook;
  if (rows_.empty()) {
    throw Error(
        fmt::format("{} has no header with a column {}. {}. Give the column of exam ids that name; in a manifest, "
                    "--id-column can name another.{}{}",
                    file_.string(), shown(id_column), widest.empty() ? "It is blank" : widest,
                    warnings_.empty() ? "" : "\n", fmt::join(warnings_, "\n")));
  }
  for (const std::string& name : rows_.front().cells) columns_.emplace_back(trimmed(name));
  while (columns_.size() > 1 && columns_.back().empty()) columns_.pop_back();
  rows_.erase(rows_.begin());
  if (rows_.empty()) throw Error(fmt::format("{} has a header and no rows.", file_.string()));
}

Table::Table(std::filesystem::path file, const std::vector<std::vector<std::pair<std::string, std::string>>>& rows)
    : file_(std::move(file)) {
  for (const auto& named : rows) {
    CsvRow& row = rows_.emplace_back(static_cast<int>(rows_.size()) + 1);
    for (const auto& [name, cell] : named) {
      const size_t column = find_name(columns_, name).value_or(columns_.size());
      if (column == columns_.size()) columns_.push_back(name);
      row.cells.resize(columns_.size());
      row.cells[column] = cell;
    }
  }
  for (CsvRow& row : rows_) row.cells.resize(columns_.size());
}

void Table::add_column(const std::string& name, const std::vector<std::string>& cells) {
  for (size_t row = 0; row < rows_.size(); ++row) {
    // A row that is too short or too long stays so.
    std::vector<std::string>& own = rows_[row].cells;
    own.insert(own.begin() + std::min(std::ssize(own), std::ssize(columns_)), cells.at(row));
  }
  columns_.push_back(name);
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
                          listed_columns()));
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

std::string Table::listed_columns() const {
  std::vector<std::string> names = columns_;
  for (std::string& name : names) name = is_utf8(name) ? name : shown(name);
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace mri
