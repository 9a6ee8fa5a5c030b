#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "train/src/statistics/class_labels.h"

namespace mri {

inline double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }
inline double logit_of(double probability) { return std::log(probability / (1 - probability)); }
void softmax(std::vector<double>& values);

struct Line {
  double slope = 1;
  double intercept = 0;
};

/// Logistic regression of `y`, from 0 to 1, on `x`. Nothing where it has no finite answer.
std::optional<Line> fit_logistic(const std::vector<double>& x, const std::vector<double>& y);

/// From a model's logits to probabilities. A binary label's is the sigmoid of its line at its logit. The classes of a
/// target get the softmax of their lines at the logarithms of their raw probabilities.
struct Calibration {
  std::vector<Line> lines;  ///< by label
  std::vector<ClassLabels> classes;
  /// If not, as some weight files have it, each class is treated as a binary label, and then all are scaled to sum
  /// to 1.
  bool joint = true;

  [[nodiscard]] bool is_class(size_t label) const;
  /// One exam's.
  [[nodiscard]] std::vector<double> probabilities_of(const std::vector<double>& logits) const;
};

/// For each label of one target, fitted on the exams at `rows`. Slopes are positive, and with few exams the lines stay
/// near the model's own probabilities. A target of which those exams have one class is left as it is.
std::vector<Line> fit_lines(const Predictions& table, const std::vector<int>& rows, const TargetLabels& target);

/// Sets the target's among one exam's `probabilities`.
void apply_lines(const std::vector<Line>& lines, const TargetLabels& target, const std::vector<double>& logits,
                 std::vector<double>& probabilities);

/// fit_lines() for all targets.
Calibration calibrate(const Predictions& table, const std::vector<int>& rows);

}  // namespace mri
