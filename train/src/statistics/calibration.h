#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "mri/train/score.h"

namespace mri {

inline double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }
inline double logit_of(double probability) { return std::log(probability / (1 - probability)); }

/// probability = sigmoid(slope * logit + intercept)
struct Line {
  double slope = 1;
  double intercept = 0;
};

/// Logistic regression of `y`, from 0 to 1, on `x`. Nothing where it has no finite answer.
std::optional<Line> fit_logistic(const std::vector<double>& x, const std::vector<double>& y);

/// Platt's scaling of each label's logits. Slopes are positive, so ranks stay. A label with one class is left as it is.
std::vector<Line> calibrate(const Predictions& validation);

/// One exam's. The classes of a target sum to 1.
std::vector<double> probabilities_of(const std::vector<double>& logits, const std::vector<Line>& lines,
                                     const std::vector<Target>& targets);

}  // namespace mri
