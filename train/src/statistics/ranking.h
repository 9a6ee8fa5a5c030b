#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mri/train/score.h"

namespace mri {

inline constexpr double normal_quantile = 1.959963984540054;  // of 0.975

/// The exams whose label is known, from the lowest score to the highest.
struct Ranking {
  struct Case {
    double probability;
    double logit;
    int place;    ///< among the cases, before sorting
    int patient;  ///< from 0, in that order too
    bool positive;
  };

  /// `rows` are indices into `predictions`.
  Ranking(const Predictions& predictions, size_t label, const std::vector<int>& rows);
  Ranking(const Predictions& predictions, size_t label);

  [[nodiscard]] bool has_both_classes() const { return positives > 0 && negatives > 0; }
  [[nodiscard]] bool repeats_patients() const { return patients < std::ssize(cases); }
  /// The cases of the i-th lowest score.
  [[nodiscard]] std::span<const Case> tie(size_t i) const {
    return {cases.data() + tie_starts[i], cases.data() + tie_starts[i + 1]};
  }
  [[nodiscard]] size_t ties() const { return tie_starts.size() - 1; }

  std::vector<Case> cases;
  std::vector<size_t> tie_starts;
  int positives = 0;
  int negatives = 0;
  int patients = 0;
};

/// What calling every exam from one score up positive gives.
struct Cut {
  double probability;
  int true_positives;
  int false_positives;
};

/// From the highest score down.
std::vector<Cut> cuts_of(const Ranking& ranking);

struct CalibrationBin {
  double probability;  ///< the mean
  double frequency;    ///< of positives
  int count;
};

/// About `bins` of equal size. Equal scores stay together.
std::vector<CalibrationBin> calibration_bins(const Ranking& ranking, int bins);

}  // namespace mri
