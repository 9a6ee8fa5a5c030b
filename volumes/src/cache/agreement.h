#pragma once

#include "volumes/src/cache/fill.h"

namespace mri {

/// Adds a warning to each stack that is cut in another plane, or has another b-value, than most of its series.
void warn_of_disagreements(const Roster& roster, CacheEntries& entries);

}  // namespace mri
