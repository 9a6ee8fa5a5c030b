#pragma once

#include "mri/train/options.h"
#include "mri/train/score.h"

namespace mri {

/// By label, the rule that `options` give it, if any. Throws for a word that is not understood, or two that conflict.
std::vector<std::optional<ThresholdRule>> parse_rules(const ThresholdOptions& options,
                                                      const std::vector<std::string>& labels);

/// What the label's rule gives on the exams at `rows` if they have these `probabilities`. Nothing where the exams lack
/// a class that the rule needs.
std::optional<double> threshold_on(const Predictions& table, const std::vector<std::vector<double>>& probabilities,
                                   const std::vector<int>& rows, size_t label);

/// By label, whether it is a class without a threshold, which an exam is called where it is the likeliest. So are all
/// classes but those for which the user gave a rule.
std::vector<bool> called_if_likeliest(const Predictions& table);

/// threshold_on() for each label, but nothing for those that are called_if_likeliest().
std::vector<std::optional<double>> thresholds_on(const Predictions& table,
                                                 const std::vector<std::vector<double>>& probabilities,
                                                 const std::vector<int>& rows);

}  // namespace mri
