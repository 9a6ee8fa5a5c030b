#pragma once

// What a table says of masks.

#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/tables/table.h"

namespace mri {

inline constexpr const char* annotated_column = "annotated";

/// By series. It also sets Roster::mask_series.
std::vector<std::optional<size_t>> find_mask_columns(const Table& table, const DatasetRequest& request, Roster& roster);

/// The words of --unknown that are for masks, as numbers.
std::vector<double> unknown_in_masks(const Table& table, const DatasetRequest& request, const Roster& roster, Log& log);

}  // namespace mri
