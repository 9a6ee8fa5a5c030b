#pragma once

#include "volumes/internal/tables/table.h"

namespace mri {

/// In days, from 2020-03-11, 20200311 or 11.03.2020, with any time after it. With slashes or hyphens and the year last,
/// `month_first` decides.
std::optional<int> parse_date(std::string_view cell, bool month_first = false);

/// By row. Throws if a cell is no date, or if the column could be read both ways.
std::vector<std::optional<int>> read_dates(const Table& table, size_t column);

}  // namespace mri
