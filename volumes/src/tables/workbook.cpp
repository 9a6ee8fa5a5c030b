#include "volumes/src/tables/workbook.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// 0 if it is absent, or no such number.
int whole_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::max(number, 0);
}

// Joins the runs of a text in several styles, without the readings that Japanese text carries beside it.
class RichText {
 public:
  void open(const XmlElement& element) { in_reading_ = in_reading_ || element.name == "rPh"; }
  void close(std::string_view name, std::string_view text) {
    if (name == "rPh") in_reading_ = false;
    if (name == "t" && !in_reading_) text_ += text;
  }
  std::string take() { return unescaped_text(std::exchange(text_, "")); }

 private:
  std::string text_;
  bool in_reading_ = false;
};

}  // namespace

Workbook::Workbook(std::filesystem::path file) : file_(std::move(file)) {
  if (std::ranges::count(files_in_zip(file_), file_ / "xl/workbook.xml") == 0)
    throw Error(fmt::format("{} is not an .xlsx workbook. Save it as one, or as CSV.", file_.string()));
  std::map<std::string, std::string, std::less<>> parts;  // by id, and by the last word of their type
  parse("xl/_rels/workbook.xml.rels", {[&](const XmlElement& element) {
          const std::string_view type = element["Type"].substr(element["Type"].rfind('/') + 1);
          const std::string part = (std::filesystem::path("xl") / element["Target"]).relative_path();
          spend(1, 0);
          parts[std::string(type == "worksheet" ? element["Id"] : type)] = part;
        }});
  parse("xl/workbook.xml", {[&](const XmlElement& element) {
          const auto is_set = [&](std::string_view flag) { return element[flag] == "1" || element[flag] == "true"; };
          // Excel adds a second element of this name, in another namespace and without the flag.
          if (element.name == "workbookPr" && is_set("date1904")) from_1904_ = true;
          if (element.name == "calcPr" && is_set("fullCalcOnLoad")) awaits_calculation_ = true;
          const auto part = parts.find(element["id"]);
          if (element.name != "sheet" || part == parts.end()) return;
          constexpr size_t most_sheets = 1000;
          if (sheets_.size() == most_sheets)
            throw Error(fmt::format("{} is over the limit of {} sheets.", file_.string(), most_sheets));
          sheets_.push_back({std::string(element["name"]), part->second, element["state"].ends_with("idden")});
        }});
  if (parts.contains("sharedStrings")) read_strings(parts["sharedStrings"]);
  if (parts.contains("styles")) read_styles(parts["styles"]);
}

void Workbook::spend(int64_t cells, int64_t bytes) {
  cells_ += cells;
  text_bytes_ += bytes;
  if (cells_ <= int64_t{max_table_cells} && std::max(text_bytes_, xml_bytes_) <= max_workbook_bytes) return;
  throw Error(fmt::format("{} expands past the limit of {} MiB and {} cells. Save just the table as a new workbook.",
                          file_.string(), max_workbook_bytes >> 20, max_table_cells));
}

void Workbook::refuse_damaged(std::string_view evidence) const {
  throw Error(fmt::format("{} is damaged: {}. Save the workbook again.", file_.string(), evidence));
}

void Workbook::parse(const std::string& part, const XmlVisitor& visitor) {
  ZippedFile xml(file_, file_ / part);
  xml_bytes_ += xml.size();
  spend(0, 0);
  parse_xml(xml, file_ / part, visitor);
}

void Workbook::read_strings(const std::string& part) {
  RichText rich;
  parse(part, {[&](const XmlElement& element) { rich.open(element); },
               [&](std::string_view name, std::string_view text) {
                 rich.close(name, text);
                 if (name != "si") return;
                 spend(1, 0);
                 strings_.push_back(rich.take());
               }});
}

void Workbook::read_styles(const std::string& part) {
  std::map<int, NumberFormat> own;
  bool of_cells = false;
  parse(part, {[&](const XmlElement& element) {
                 const int id = whole_number(element["numFmtId"]);
                 of_cells = of_cells || element.name == "cellXfs";
                 if (element.name == "numFmt") own.try_emplace(id, number_format(id, element["formatCode"]));
                 if (element.name != "xf" || !of_cells) return;
                 spend(1, 0);
                 formats_.push_back(own.contains(id) ? own[id] : number_format(id, ""));
               },
               [&](std::string_view name, std::string_view /*text*/) { of_cells = of_cells && name != "cellXfs"; }});
}

std::string Workbook::text_of(const Cell& cell) const {
  std::string value = cell.value.value_or("");
  // A script wrote the formula, and no spreadsheet has worked it out. That must not pass for an empty cell.
  if (cell.formula && value.empty() && cell.type != "str") return "=" + *cell.formula;
  if (value.empty()) return "";
  if (cell.type == "s") {
    const size_t index = whole_number(value);
    if (index >= strings_.size() || !is_digits(value)) refuse_damaged("a cell's text is missing");
    return strings_[index];
  }
  if (cell.type == "b") return value == "0" || value == "false" ? "FALSE" : "TRUE";
  if (!cell.type.empty() && cell.type != "n") return value;
  return number_as_text(value, cell.style < formats_.size() ? formats_[cell.style] : NumberFormat(), from_1904_);
}

void Workbook::put(CsvRow& row, size_t column, std::string text) {
  if (column >= max_table_columns) refuse_damaged(fmt::format("it has more than {} columns", max_table_columns));
  const size_t width = std::max(row.cells.size(), column + 1);
  spend(std::max<int64_t>(static_cast<int64_t>(width - row.cells.size()), 1), std::ssize(text));
  row.cells.resize(width);
  row.cells[column] = std::move(text);
}

void Workbook::fill_merged(std::string_view range, std::vector<CsvRow>& rows) {
  const std::optional<CellPlace> first = parse_cell_place(range.substr(0, range.find(':')));
  const std::optional<CellPlace> last = parse_cell_place(range.substr(range.find(':') + 1));
  if (!first || !last) refuse_damaged("it merges cells that it does not name");
  auto row = std::ranges::lower_bound(rows, first->row, {}, &CsvRow::number);
  if (row == rows.end() || row->number != first->row || first->column >= row->cells.size()) return;
  const std::string text = row->cells[first->column];
  for (++row; row != rows.end() && row->number <= last->row; ++row) put(*row, first->column, text);
}

std::vector<CsvRow> Workbook::rows(const Sheet& sheet) {
  std::vector<CsvRow> found;
  RichText rich;
  Cell cell;
  int number = 0;
  size_t column = 0;
  // A script that cannot calculate stores 0 for every formula. Another result in the column shows that it could.
  std::map<size_t, std::vector<std::pair<size_t, std::string>>> placeholders;  // by column: rows of `found`, formulas
  std::set<size_t> calculated;
  std::vector<std::string> merged;
  const auto open = [&](const XmlElement& element) {
    rich.open(element);
    if (element.name == "row") {
      const int next = element["r"].empty() ? number + 1 : whole_number(element["r"]);
      if (next <= number || next > int{max_table_cells}) refuse_damaged("its rows are out of order");
      number = next;
      column = 0;
    } else if (element.name == "c") {
      const std::optional<CellPlace> place = parse_cell_place(element["r"]);
      if (!place && !element["r"].empty()) refuse_damaged("a cell has no place");
      if (place) column = place->column;
      cell = {std::string(element["t"]), static_cast<size_t>(whole_number(element["s"]))};
    } else if (element.name == "mergeCell") {
      spend(1, std::ssize(element["ref"]));
      merged.emplace_back(element["ref"]);
    }
  };
  const auto close = [&](std::string_view name, std::string_view text) {
    rich.close(name, text);
    if (name == "v") cell.value = unescaped_text(text);
    if (name == "is") cell.value = rich.take();
    if (name == "f") cell.formula = text;
    if (name != "c") return;
    const std::string stored = cell.value.value_or("");
    const bool is_placeholder = awaits_calculation_ && cell.formula && (stored.empty() || parse_number(stored) == 0.0);
    if (cell.formula && !is_placeholder) calculated.insert(column);
    const std::string whole = text_of(cell);
    spend(0, std::ssize(whole) - std::ssize(trimmed(whole)));
    if (!trimmed(whole).empty()) {
      if (found.empty() || found.back().number != number) found.push_back({number, {}});
      put(found.back(), column, without_formula_guard(std::string(trimmed(whole))));
      if (is_placeholder) placeholders[column].emplace_back(found.size() - 1, "=" + *cell.formula);
    }
    ++column;
  };
  parse(sheet.part, {open, close});
  for (auto& [place, cells] : placeholders) {
    if (calculated.contains(place)) continue;
    for (auto& [row, formula] : cells) put(found[row], place, std::move(formula));
  }
  for (const std::string& range : merged) fill_merged(range, found);
  return found;
}

}  // namespace mri
