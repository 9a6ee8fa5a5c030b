#pragma once

#include "mri/volumes/manifest.h"
#include "volumes/internal/tables/numbers.h"

namespace mri {

/// Whether the event came at each row's time, as "1" or "0". A single cell that is neither stays, for its row to be
/// refused. Throws if the column has other codes, or if its name leaves open which way round it is.
NumberColumn read_events(const Table& table, size_t column, const DataOptions& options);

}  // namespace mri
