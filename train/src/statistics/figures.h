#pragma once

// The figures of some of a table's exams.

#include "train/internal/statistics/target_kinds.h"
#include "train/src/statistics/scored_table.h"

namespace mri {

/// `rows` are indices into the table.
std::vector<LabelScore> score_labels(const ScoredTable& table, const std::vector<int>& rows);
std::vector<TargetScore> score_targets(const ScoredTable& table, const std::vector<int>& rows);

struct OutcomeScore {
  std::string name;
  size_t exams;  ///< whose truth is known
  std::vector<Figure> figures;
};

std::vector<OutcomeScore> score_outcomes(const Predictions& table, const std::vector<int>& rows);

}  // namespace mri
