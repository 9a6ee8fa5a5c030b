#pragma once

// Whether one fact about the scans goes with a number or a time to an event, by ranks alone.

#include <optional>
#include <vector>

namespace mri {

struct RankedTruth {
  double value;
  bool exact = true;  ///< if not, it is censored: the truth lies beyond
};

struct LinkEvidence {
  double p = 1;
  double auc = 0.5;
  std::optional<double> concordance = {};  ///< as Shortcut's
};

/// A test of the values of `facts` in no order, and if they are `ordered` one of a trend too. Empty where there is
/// nothing to test. The AUC and the concordance are worked out only where the p-value could raise an alarm.
std::vector<LinkEvidence> test_outcome(const std::vector<RankedTruth>& truths, const std::vector<double>& facts,
                                       bool ordered);

}  // namespace mri
