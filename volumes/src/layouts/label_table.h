#pragma once

// --labels and --join: a second table, whose rows are matched to exams.

#include "mri/base/log.h"
#include "mri/volumes/manifest.h"
#include "volumes/internal/tables/table.h"

namespace mri {

/// What an exam is known by: its "id", and maybe its "patient", "accession" and "date".
using JoinKeys = std::map<std::string, std::string>;

class LabelTable {
 public:
  /// Throws unless the join uses only `keys`.
  LabelTable(const DataOptions& options, const std::vector<std::string>& keys, Log& log);

  /// By exam, its row or null. With a date it is the nearest within so many days. Both sides' rest is warned of, and an
  /// ambiguous match throws.
  [[nodiscard]] std::vector<const CsvRow*> match(const std::vector<JoinKeys>& exams, int within_days, Log& log) const;

  [[nodiscard]] const Table& table() const { return table_; }
  /// Those that have a name and are no key.
  [[nodiscard]] std::vector<size_t> other_columns() const;

 private:
  using Rows = std::vector<const CsvRow*>;
  /// Those whose keys are spelt alike, or else those that a spreadsheet may have changed.
  [[nodiscard]] std::vector<Rows> rows_by_keys(const std::vector<JoinKeys>& exams) const;

  std::map<std::string, std::string> column_of_;  // by key
  Table table_;
};

/// Those of any DataOptions::label_table.
void add_label_columns(Table& table, const DataOptions& options, Log& log);

}  // namespace mri
