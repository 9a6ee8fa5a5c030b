#pragma once

#include <set>

#include "mri/volumes/dataset.h"
#include "volumes/internal/tables/table.h"

namespace mri {

/// The places of the columns of a manifest that name scans or masks.
std::set<size_t> path_columns(const Table& table, const DatasetRequest& request);

}  // namespace mri
