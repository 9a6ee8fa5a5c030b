#pragma once

#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/tables/numbers.h"

namespace mri {

/// Adds to the exam's values. Cells that their kind refuses give NaN and a problem of `entry`.
void read_outcome(const OutcomeReader& reader, const std::vector<std::string_view>& cells, RosterEntry& entry);

std::vector<std::string> event_columns_of(const DatasetRequest& request);

/// The columns of a table that hold the requested outcomes.
class OutcomeColumns {
 public:
  /// `request` must outlive this. For `fit`, it throws if a column is missing.
  OutcomeColumns(const Table& table, const DatasetRequest& request, Log& log);

  /// Sets the exam's values from that one of Table::rows().
  void read(size_t row, RosterEntry& entry) const;

 private:
  const DatasetRequest& request_;
  std::vector<std::vector<NumberColumn>> columns_;  // by outcome
};

/// Names the requested outcomes in `roster`, and makes them unknown for each exam that has no values.
void settle_outcomes(Roster& roster, const DatasetRequest& request);

}  // namespace mri
