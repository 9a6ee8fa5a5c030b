#pragma once

#include "volumes/internal/cache/entry.h"
#include "volumes/src/cache/scan_path.h"

namespace mri {

/// Finds each of the roster's stacks in the cache, or reads and prepares it. A scan that cannot be read becomes a
/// problem of its exam; a cache that cannot be written is an Error.
CacheEntries fill_cache(Roster& roster, ScanPaths& paths, const DatasetRequest& request, Log& log);

/// Prepares every stack that `source` gives. Nothing says whether they changed, so an entry is named by its contents.
CacheEntries fill_cache(Roster& roster, const VolumeSource& source, const DatasetRequest& request, Log& log);

}  // namespace mri
