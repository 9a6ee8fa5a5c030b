#pragma once

// What the ROC, precision-recall and calibration plots show.

#include "train/src/statistics/ranking.h"

namespace mri {

using Points = std::vector<std::array<double, 2>>;

/// Sensitivity against 1 - specificity: the folds' curves averaged by their pairs, so that its area is the AUC.
Points roc_curve(const Ranking& ranking);

/// The 95% interval of the sensitivity at each specificity.
struct Band {
  Points low, high;
};

Band roc_band(const Ranking& ranking);

/// Precision against recall, for each cut from the highest score down. A cut takes the same share of every fold.
Points precision_curve(const Ranking& ranking);

struct CalibrationBin {
  double probability;  ///< the mean
  double frequency;    ///< of positives
  int count;
};

/// About `bins` of equal size. Equal probabilities stay together.
std::vector<CalibrationBin> calibration_bins(const Ranking& ranking, int bins);

/// Of treating the exams whose probability is at least `threshold`: true positives less false ones, weighted by its
/// odds, for each exam.
struct NetBenefit {
  double of_model, of_treating_all;
};
NetBenefit net_benefit(const Ranking& ranking, double threshold);

}  // namespace mri
