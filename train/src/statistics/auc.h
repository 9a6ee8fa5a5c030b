#pragma once

// The area under the ROC curve, and how sure it is. Rankings must have pairs.

#include "mri/train/score.h"
#include "train/src/statistics/ranking.h"

namespace mri {

/// Of all pairs of a positive and a negative exam in one fold, the share that is in the right order.
struct Auc {
  explicit Auc(const Ranking& ranking);

  double value = 0;
  /// By patient, how far the value moves without them. NaN if no pair is left then.
  std::vector<double> shifts;
  /// For negatives and positives, by patient: the share of all pairs that their exams of that class are in.
  std::array<std::vector<double>, 2> weights;
};

/// What a figure's variance is multiplied by. Folds train on each other's exams, so a chance link between scans and
/// labels is counted from both ends. That doubles the variance for noise, and fades as a real signal takes over.
double widening_for_folds(const Ranking& ranking, double auc);

/// Sets `auc` and `auc_variance`.
void estimate_auc(const Ranking& ranking, LabelScore& score);

/// Of two rankings of the same exams.
Difference test_aucs(const Ranking& ours, const Ranking& other);

}  // namespace mri
