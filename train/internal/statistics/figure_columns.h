#pragma once

#include <set>

#include "volumes/internal/tables/table.h"

namespace mri {

/// The places of the columns that hold figures, in a table of predictions or of masks. All others hold text, whatever
/// their names end in.
std::set<size_t> figure_columns(const Table& table);

}  // namespace mri
