#pragma once

// Statistics of times to an event. A case's truth is its time and event, and its first prediction its risk.

#include "mri/train/target_kinds.h"

namespace mri {

/// Harrell's. A pair counts if one had the event before the other's time, or at the time that the other was censored.
/// Equal risks get half credit.
Jackknife concordance(const std::vector<OutcomeCase>& cases);

/// The corners of the Kaplan-Meier curve, from time 0 to the last follow-up.
std::vector<std::array<double, 2>> kaplan_meier(std::vector<OutcomeCase> cases);

/// The log-rank test's chi-square, of one degree of freedom. NaN where the groups tell nothing.
double log_rank(const std::vector<OutcomeCase>& first, const std::vector<OutcomeCase>& second);

}  // namespace mri
