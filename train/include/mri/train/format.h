#pragma once

// Scores as `score` and `evaluate` print them.

#include "mri/base/log.h"
#include "mri/train/ranking.h"
#include "mri/train/score.h"

namespace mri {

/// Three decimals, or "undefined".
std::string format_figure(std::optional<double> value);
/// Such as "0.812 (0.744 to 0.866)".
std::string format_estimate(const Estimate& estimate);
/// Likewise for figures in the user's units, which keep three digits however small they are.
std::string format_amount(std::optional<double> value);
std::string format_amounts(const Estimate& estimate);
/// What follows "p", such as "= 0.031".
std::string format_p(std::optional<double> p);
/// Such as "acl 0.912, meniscus undefined". With `metrics`, by label, each comes before its first label.
std::string format_by_label(const std::vector<std::string>& labels, const std::vector<std::optional<double>>& scores,
                            const std::vector<std::string>& metrics = {});

/// `comparison` may be null; if not, `predictions` are its shared ones. Caveats go to `log` as warnings.
std::string format_scores(const Predictions& predictions, const Comparison* comparison, bool json, Log& log,
                          const Rankings& rankings = {});
std::string format_scores(const Segmentations& segmentations, const MaskComparison* comparison, bool json, Log& log,
                          const Rankings& rankings = {});

}  // namespace mri
