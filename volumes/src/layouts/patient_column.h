#pragma once

#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/tables/table.h"

namespace mri {

/// Adds a doubt for each unused column whose values repeat like a patient's, across exams that the roster takes for
/// different patients. The roster must have one entry for each of the table's rows.
void doubt_unused_columns(const Table& table, const DataOptions& options, Roster& roster);

}  // namespace mri
