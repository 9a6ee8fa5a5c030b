#pragma once

#include <filesystem>
#include <optional>

#include "volumes/internal/tables/csv.h"

namespace mri {

inline constexpr uintmax_t max_table_bytes = uintmax_t{256} << 20;

/// What a table's file cannot say of itself. The fields are those of DataOptions.
struct TableFormat {
  std::string encoding = {};
  std::string sheet = {};
};

struct TableRows {
  std::vector<CsvRow> rows = {};
  std::vector<std::string> warnings = {};
  bool from_workbook = false;
};

/// As parse_csv(), from a file of text or a workbook, with errors that name it.
TableRows read_table_rows(const std::filesystem::path& file, const TableFormat& format,
                          const std::function<bool(const CsvRow&)>& starts_table);

/// A table with a header. Columns are found by their name_key().
class Table {
 public:
  /// The header is the first row that has `id_column`.
  Table(std::filesystem::path file, const std::string& id_column, const TableFormat& format = {});
  /// One that a layout implies. `file` is for messages, and paths start beside it.
  Table(std::filesystem::path file, const std::vector<std::vector<std::pair<std::string, std::string>>>& rows);

  /// `cells` are by row.
  void add_column(const std::string& name, const std::vector<std::string>& cells);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  /// For a message, whatever bytes they hold.
  [[nodiscard]] std::string listed_columns() const;
  [[nodiscard]] const std::vector<CsvRow>& rows() const { return rows_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  /// If so, its numbers have a decimal point, and a formula without a result reads as "=" and its text.
  [[nodiscard]] bool is_workbook() const { return is_workbook_; }

  /// Throws if two columns have the name.
  [[nodiscard]] std::optional<size_t> find(std::string_view name) const;
  /// Throws if no column has the name, pointing to the `option` that sets it.
  [[nodiscard]] size_t require(std::string_view name, std::string_view option) const;
  /// Such as "labels.csv, row 14".
  [[nodiscard]] std::string where(const CsvRow& row) const;
  /// What is wrong with the row's count of cells, worded to follow "exam 0013"; empty if nothing is.
  [[nodiscard]] std::string shape_fault(const CsvRow& row) const;

 private:
  std::filesystem::path file_;
  std::vector<std::string> columns_;
  std::vector<CsvRow> rows_;
  std::vector<std::string> warnings_;
  bool is_workbook_ = false;
};

/// Empty where the table lacks the column or the row is short.
std::string_view cell_at(const CsvRow& row, std::optional<size_t> column);

}  // namespace mri
