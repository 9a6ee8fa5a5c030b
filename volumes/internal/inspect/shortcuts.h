#pragma once

#include <string>
#include <vector>

#include "volumes/internal/dataset/survey.h"

namespace mri {

/// The chance of any alarm on a data set in which nothing predicts a label. Missing series have that chance again.
inline constexpr double false_alarm_rate = 0.01;
/// A weaker link is not worth a report, however certain.
inline constexpr double least_shortcut_auc = 0.6;

/// A label that one fact about the scans predicts without a look at the picture.
struct Shortcut {
  std::string label;
  std::string series;   ///< empty for the absence of any
  std::string feature;  ///< such as "depth" or "scanner"
  double auc;
  bool by_absence = false;  ///< the fact is which series an exam lacks
  /// Only for an outcome, whose `auc` is for telling its higher half from its lower one.
  std::optional<double> concordance = {};
};

/// Tests every label and outcome against each series' absence, depth, size, spacing and scanner, on one exam of each
/// patient. `outcomes` are those that the survey was read with.
std::vector<Shortcut> find_shortcuts(const Survey& survey, const std::vector<OutcomeReader>& outcomes = {});

/// For the user, in data with so many series.
std::string describe_shortcut(const Shortcut& shortcut, size_t series);

}  // namespace mri
