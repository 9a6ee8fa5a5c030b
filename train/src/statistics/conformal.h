#pragma once

// Split conformal intervals, for the outcomes whose kind has them.

#include "mri/train/target_kinds.h"

namespace mri {

inline constexpr double conformal_level = 0.9;

/// By outcome, how far off each exam of a table is, from the least up. Empty for a kind without intervals.
std::vector<Numbers> absolute_errors(const Predictions& table);

/// For a table of validation exams. Each gets its interval from the other patients of its fold, who did not train its
/// model either. A fold with too few takes the other folds' errors too.
void add_intervals_from_peers(Predictions& table);

/// For new exams, from the absolute_errors() of validation.
void add_intervals(Predictions& table, std::vector<Numbers> errors);

}  // namespace mri
