#pragma once

// A manifest's columns that may hold numbers of any size: outcomes and covariates.

#include "mri/base/log.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/numbers.h"

namespace mri {

/// Empty where --unknown lists the value.
std::string_view known_cell_at(const CsvRow& row, std::optional<size_t> column, const DataOptions& options);

/// As read_numbers(), and says how many cells --unknown leaves out. Throws for dates, and for codes for a missing value
/// that --unknown does not name.
NumberColumn read_amounts(const Table& table, size_t column, const DataOptions& options, bool holds_times, Log& log);

/// By row. Those of a covariate that has categories stay as they are written.
std::vector<std::string> read_covariate_cells(const Table& table, const Covariate& covariate,
                                              const DataOptions& options, Log& log);

}  // namespace mri
