#pragma once

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// Reports ids that are empty, repeated or not text.
void check_ids(Roster& roster);

/// Holds out a validation split where one is needed and there is none, reports patients in two splits, and removes the
/// exams of splits that are not asked for.
void settle_splits(Roster& roster, const DatasetRequest& request, Log& log);

}  // namespace mri
