#pragma once

#include <filesystem>

#include "volumes/internal/tables/csv.h"
#include "volumes/src/tables/workbook_cells.h"
#include "volumes/src/tables/xml.h"

namespace mri {

/// Of the XML that is read from a workbook, and again of the text in its cells.
inline constexpr int64_t max_workbook_bytes = int64_t{256} << 20;

/// An .xlsx file. Every failure throws an Error that names it.
///
/// FreeXL, the one reader that conda-forge has, is not used: it gives nothing for inline text, 0 for a formula's text
/// and just the end of text in several styles, all without an error.
class Workbook {
 public:
  struct Sheet {
    std::string name;
    std::string part;
    bool hidden = false;
  };

  explicit Workbook(std::filesystem::path file);

  [[nodiscard]] const std::vector<Sheet>& sheets() const { return sheets_; }
  /// The rows that are not blank. Cells that are merged down a column all get its value.
  std::vector<CsvRow> rows(const Sheet& sheet);
  /// Counts cells and bytes that are made from it against the limits.
  void spend(int64_t cells, int64_t bytes);

 private:
  struct Cell {
    std::string type = {};
    size_t style = 0;
    std::optional<std::string> value = {};
    std::optional<std::string> formula = {};
  };

  void parse(const std::string& part, const XmlVisitor& visitor);
  void read_strings(const std::string& part);
  void read_styles(const std::string& part);
  [[nodiscard]] std::string text_of(const Cell& cell) const;
  void put(CsvRow& row, size_t column, std::string text);
  void fill_merged(std::string_view range, std::vector<CsvRow>& rows);
  [[noreturn]] void refuse_damaged(std::string_view evidence) const;

  std::filesystem::path file_;
  std::vector<Sheet> sheets_;
  std::vector<std::string> strings_;
  std::vector<NumberFormat> formats_;  // by style
  bool from_1904_ = false;
  bool awaits_calculation_ = false;  // it asks a spreadsheet to work out its formulas on opening
  int64_t xml_bytes_ = 0;
  int64_t text_bytes_ = 0;
  int64_t cells_ = 0;
};

}  // namespace mri
