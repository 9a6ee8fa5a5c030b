#pragma once

// The regression behind calibration: a softmax of one slope times each class's score, plus that class's intercept.

#include <vector>

namespace mri {

struct SoftmaxFit {
  double slope = 1;  ///< above 0
  std::vector<double> intercepts;
};

/// `scores` are the logarithms of a model's own probabilities, and `truths` sum to 1 for each exam. Both are by exam,
/// then by class. The fit leaves the model's own probabilities only as far as these exams give evidence against them.
SoftmaxFit fit_shrunk_softmax(const std::vector<double>& scores, const std::vector<double>& truths, int classes);

}  // namespace mri
