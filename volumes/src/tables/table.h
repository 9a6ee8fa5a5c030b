#pragma once

#include <filesystem>
#include <optional>

#include "volumes/src/tables/csv.h"

namespace mri {

inline constexpr uintmax_t max_table_bytes = uintmax_t{256} << 20;

/// parse_csv() on a file, with errors that name it.
std::vector<CsvRow> read_csv(const std::filesystem::path& file, const std::function<bool(const CsvRow&)>& starts_table);

/// A table with a header. Columns are found by their name_key().
class Table {
 public:
  /// The header is the first row that has `id_column`.
  Table(std::filesystem::path file, const std::string& id_column);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  [[nodiscard]] const std::vector<CsvRow>& rows() const { return rows_; }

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
};

/// Empty where the table lacks the column or the row is short.
std::string_view cell_at(const CsvRow& row, std::optional<size_t> column);

}  // namespace mri
