#pragma once

#include "volumes/internal/tables/numbers.h"

namespace mri {

/// Throws if empty cells would take the censored exams, or those with the event, out of a survival analysis. Cells that
/// are missing on both sides alike pass. `events` has 1, 0 or NaN for each row.
void refuse_lost_follow_up(const Table& table, const NumberColumn& times, const NumberColumn& events);

/// Throws if no exam is censored and many are empty, as when only those with the event were filled in.
void refuse_events_alone(const Table& table, const NumberColumn& events);

}  // namespace mri
