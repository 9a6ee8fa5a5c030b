#pragma once

// Tells from the differences between two things whether they are given in their usual order.

#include <optional>
#include <vector>

namespace mri {

/// A ridge regression of 1 on squashed differences. Exchanging the two negates each of those, and so the score.
struct PairOrder {
  std::vector<double> scales, weights;  ///< by difference
  double mean, deviation;               ///< of the examples' scores, each left out in turn
  int examples;

  /// About 1 in the usual order, and -1 in the other.
  [[nodiscard]] double score(const std::vector<double>& differences) const;
  /// Whether a score is both well on the wrong side, and one that the examples make unlikely.
  [[nodiscard]] bool is_reversed(double found) const;
};

struct OrderSettings {
  double least_scale;  ///< a difference well under this counts for little, however constant it is
  double penalty;      ///< of the ridge, for each example
};

/// From pairs in the usual order. Nothing if they are too few, or too much alike, to show one.
std::optional<PairOrder> learn_order(const std::vector<std::vector<double>>& differences, OrderSettings settings);

}  // namespace mri
