#pragma once

// Columns that may hold numbers of any size: outcomes and covariates.

#include "mri/base/log.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/table.h"

namespace mri {

/// Empty where --unknown lists the value.
std::string_view known_cell_at(const CsvRow& row, std::optional<size_t> column, const DataOptions& options);

/// Says how many cells --unknown leaves out. Throws if a comma in the column may part thousands as well as decimals.
void check_number_column(const Table& table, size_t column, const DataOptions& options, Log& log);

}  // namespace mri
