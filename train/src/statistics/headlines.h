#pragma once

// The one figure by which each target is judged: a label's AUC, the kappa of classes, an outcome's first figure, or a
// mask's Dice.

#include "mri/train/segment.h"
#include "train/src/statistics/scored_table.h"

namespace mri {

struct Headline {
  std::string target;
  std::string key;  ///< as in JSON
  Estimate estimate;
  size_t exams;  ///< that it is taken over
};

std::vector<Headline> headlines(const ScoredTable& table, const std::vector<int>& rows);
std::vector<Headline> headlines(const Predictions& table);
std::vector<Headline> headlines(const Segmentations& table);

std::vector<FigureDifference> headline_differences(const Comparison& comparison);
std::vector<FigureDifference> headline_differences(const MaskComparison& comparison);

/// Within a sentence, such as "AUC" or "kappa".
std::string name_of_figure(const std::string& key);

/// Whether a label is one class of a target whose other classes the table has too.
bool is_a_class(const Predictions& table, const std::string& label);

}  // namespace mri
