#pragma once

// The figures of some of a table's exams.

#include "mri/train/target_kinds.h"
#include "train/src/statistics/scored_table.h"

namespace mri {

/// `rows` are indices into the table. Each threshold is the one for new exams.
std::vector<LabelScore> score_labels(const ScoredTable& table, const std::vector<int>& rows);
/// Likewise for the rows of one fold, with the thresholds that it was called by.
std::vector<LabelScore> score_fold(const ScoredTable& table, const std::vector<int>& rows);
/// Whether one of Predictions::groups is the column of the folds.
bool names_folds(const ScoredTable& table, size_t group);

std::vector<TargetScore> score_targets(const ScoredTable& table, const std::vector<int>& rows);

std::vector<OutcomeScore> score_outcomes(const Predictions& table, const std::vector<int>& rows);

/// A paired test of the kappa of one target, in two tables of the same exams.
FigureDifference compare_kappas(const ScoredTable& ours, const ScoredTable& other, size_t target);

}  // namespace mri
