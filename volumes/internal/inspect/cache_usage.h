#pragma once

#include "volumes/internal/cache/prune.h"

namespace mri {

/// As `mri-train cache` prints it.
std::string format_cache_usage(const CacheUsage& usage, bool pruned, bool as_json);

}  // namespace mri
