#pragma once

#include <map>
#include <optional>
#include <set>

#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/tables/table.h"
#include "volumes/src/layouts/selection.h"
#include "volumes/src/layouts/zeros.h"

namespace mri {

/// Finds the scans of a table's rows: in path columns, by a path pattern, or through a table with one row a series.
class Locator {
 public:
  Locator(const Table& table, const DatasetRequest& request);

  [[nodiscard]] const std::vector<std::string>& series() const { return series_; }
  /// The columns of the table that the path pattern uses.
  [[nodiscard]] std::set<size_t> pattern_columns() const;
  /// Fills `entry.scans`, and may restore the leading zeros of its id.
  void locate(const CsvRow& row, RosterEntry& entry);
  /// A path as a cell of `table` gives it.
  std::filesystem::path from_cell(std::string_view cell, const Table& table, RosterEntry& entry);
  void tell(Log& log) const;

 private:
  /// Literal text, or a placeholder of the path pattern.
  struct Piece {
    enum class Kind { text, id, series, cell, series_cell };
    Kind kind;
    std::string text = {};
    size_t column = 0;
  };
  /// Where one series comes from.
  struct Source {
    std::optional<size_t> path_column = {};
    std::optional<size_t> select_column = {};
    Selector selector = {};
  };

  void use_path_columns(Purpose purpose);
  void use_series_table(Purpose purpose);
  void parse_pattern();
  /// Of a row of the series table. Empty if any of its cells is unknown.
  [[nodiscard]] std::string series_name_of(const CsvRow& row) const;
  /// One for each series; null where the series table has none.
  std::vector<const CsvRow*> series_rows_of(RosterEntry& entry);
  [[nodiscard]] std::filesystem::path from_pattern(const std::string& id, size_t series, const CsvRow& row,
                                                   const CsvRow* series_row) const;

  const Table& table_;
  const DataOptions& options_;
  Selection selection_;
  std::vector<std::string> series_;
  std::vector<Source> sources_;
  std::vector<Piece> pattern_;
  std::optional<Table> series_table_;
  std::vector<size_t> series_columns_;
  /// By exam id without_zeros(), so that two tables still join when a spreadsheet has stripped one.
  std::map<std::string, std::vector<const CsvRow*>, std::less<>> series_rows_;
  int repeats_passed_over_ = 0;
  ZeroRestorer zeros_;
};

}  // namespace mri
