#pragma once

#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/tables/table.h"

namespace mri {

/// Adds to the exam's values. Cells that their kind refuses give NaN and a problem of `entry`.
void read_outcome(const OutcomeReader& reader, const std::vector<std::string_view>& cells, RosterEntry& entry);

/// The columns of a table that hold the requested outcomes.
class OutcomeColumns {
 public:
  /// Both must outlive this. For `fit`, it throws if a column is missing.
  OutcomeColumns(const Table& table, const DatasetRequest& request, Log& log);

  /// Sets the exam's values.
  void read(const CsvRow& row, RosterEntry& entry) const;

 private:
  const DatasetRequest& request_;
  std::vector<std::vector<std::optional<size_t>>> columns_;  // by outcome
};

/// Names the requested outcomes in `roster`, and makes them unknown for each exam that has no values.
void settle_outcomes(Roster& roster, const DatasetRequest& request);

}  // namespace mri
