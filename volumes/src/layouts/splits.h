#pragma once

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// Reports ids that are empty, repeated or not text.
void check_ids(Roster& roster);

/// Holds out a validation split where one is needed and there is none, and reports patients in two splits.
void settle_splits(Roster& roster, const DatasetRequest& request, Log& log);

/// Leaves the other splits' exams out, unless `wanted` is empty.
void keep_splits(Roster& roster, const std::vector<Split>& wanted);

}  // namespace mri
