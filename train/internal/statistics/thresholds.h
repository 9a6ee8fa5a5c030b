#pragma once

#include "mri/train/options.h"
#include "mri/train/score.h"

namespace mri {

/// By label, the rule that `options` give it, if any. Throws for a word that is not understood, or two that conflict.
std::vector<std::optional<ThresholdRule>> parse_rules(const ThresholdOptions& options,
                                                      const std::vector<std::string>& labels);

/// Gives the table the rules that `options` name. Its other labels keep theirs.
void set_rules(Predictions& table, const ThresholdOptions& options);

/// By label, what the table's rules give on the exams at `rows` if they have these `probabilities`. Nothing where the
/// exams lack a class that the rule needs.
std::vector<std::optional<double>> thresholds_on(const Predictions& table,
                                                 const std::vector<std::vector<double>>& probabilities,
                                                 const std::vector<int>& rows);

}  // namespace mri
