#include "mri/train/score.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "train/src/statistics/area.h"
#include "train/src/statistics/calibration.h"

namespace mri {
namespace {

std::optional<double> youden_threshold(const Ranking& ranking) {
  if (!ranking.has_both_classes()) return std::nullopt;
  const std::vector<Cut> cuts = cuts_of(ranking);
  const auto merit = [&](const Cut& cut) {
    return int64_t{cut.true_positives} * ranking.negatives - int64_t{cut.false_positives} * ranking.positives;
  };
  size_t best = cuts.size() - 1;
  for (size_t i = cuts.size() - 1; i-- > 0;) {
    // A threshold cannot part two exams of the same probability.
    if (cuts[i].probability > cuts[i + 1].probability && merit(cuts[i]) > merit(cuts[best])) best = i;
  }
  if (best + 1 == cuts.size()) return 0;
  // Halfway, so that rounding in a later prediction moves no exam across it.
  const double below = cuts[best + 1].probability;
  return std::max(std::midpoint(cuts[best].probability, below), std::nextafter(below, 1.0));
}

// Wilson's interval for the share of one class that is called rightly. Where a patient's exams agree with each other,
// they count as fewer.
Estimate share_called_rightly(const Ranking& ranking, bool positive, double threshold) {
  const double count = positive ? ranking.positives : ranking.negatives;
  if (count == 0) return {};
  std::vector<std::array<double, 2>> by_patient(ranking.patients);
  double right = 0;
  for (const Ranking::Case& one : ranking.cases) {
    if (one.positive != positive) continue;
    const double hit = (one.probability >= threshold) == positive ? 1 : 0;
    right += hit;
    by_patient[one.patient][0] += hit;
    by_patient[one.patient][1] += 1;
  }
  const double share = right / count;
  double spread = 0;
  double squared_sizes = 0;
  for (const auto& [hits, exams] : by_patient) {
    spread += (hits - share * exams) * (hits - share * exams);
    squared_sizes += exams * exams;
  }
  const double design_effect =
      right == 0 || right == count ? squared_sizes / count : spread / (count * share * (1 - share));
  const double pull = normal_quantile * normal_quantile * std::max(1.0, design_effect) / count;
  const double reach = std::sqrt(pull * share * (1 - share) + pull * pull / 4);
  return {share, std::max(0.0, (share + pull / 2 - reach) / (1 + pull)),
          std::min(1.0, (share + pull / 2 + reach) / (1 + pull))};
}

// With the logit interval of a share among the positive patients.
Estimate average_precision(const Ranking& ranking) {
  double sum = 0;
  int found = 0;
  for (const Cut& cut : cuts_of(ranking)) {
    sum += 1.0 * (cut.true_positives - found) * cut.true_positives / (cut.true_positives + cut.false_positives);
    found = cut.true_positives;
  }
  std::vector<char> has_positive(ranking.patients);
  for (const Ranking::Case& one : ranking.cases) has_positive[one.patient] |= one.positive ? 1 : 0;
  const double mean = sum / ranking.positives;
  return on_logit_scale(mean, std::sqrt(mean * (1 - mean) / static_cast<double>(std::ranges::count(has_positive, 1))));
}

void add_calibration(const Ranking& ranking, LabelScore& score) {
  const auto count = static_cast<double>(ranking.cases.size());
  std::vector<double> logits;
  std::vector<double> truths;
  score.brier = score.calibration_error = 0;
  for (const Ranking::Case& one : ranking.cases) {
    logits.push_back(logit_of(std::clamp(one.probability, 1e-12, 1 - 1e-12)));
    truths.push_back(one.positive ? 1 : 0);
    *score.brier += (one.probability - truths.back()) * (one.probability - truths.back()) / count;
  }
  for (const CalibrationBin& bin : calibration_bins(ranking, 10))
    *score.calibration_error += std::abs(bin.probability - bin.frequency) * bin.count / count;
  if (const std::optional<Line> line = fit_logistic(logits, truths)) {
    score.calibration_slope = line->slope;
    score.calibration_intercept = line->intercept;
  }
}

LabelScore score_of(const std::string& label, const Ranking& ranking, std::optional<double> threshold) {
  LabelScore score{
      .label = label, .positives = ranking.positives, .negatives = ranking.negatives, .threshold = threshold};
  if (ranking.has_both_classes()) {
    estimate_area(ranking, score);
    score.average_precision = average_precision(ranking);
  }
  if (threshold) {
    score.sensitivity = share_called_rightly(ranking, true, *threshold);
    score.specificity = share_called_rightly(ranking, false, *threshold);
  }
  if (!ranking.cases.empty()) add_calibration(ranking, score);
  return score;
}

}  // namespace

std::vector<std::optional<double>> choose_thresholds(const Predictions& predictions) {
  std::vector<std::optional<double>> thresholds(predictions.labels.size());
  for (size_t label = 0; label < thresholds.size(); ++label)
    thresholds[label] = youden_threshold(Ranking(predictions, label));
  return thresholds;
}

std::vector<LabelScore> score(const Predictions& predictions) {
  std::vector<LabelScore> scores;
  for (size_t label = 0; label < predictions.labels.size(); ++label) {
    const Ranking ranking(predictions, label);
    scores.push_back(
        score_of(predictions.labels[label], ranking,
                 predictions.thresholds.empty() ? youden_threshold(ranking) : predictions.thresholds.at(label)));
  }
  return scores;
}

std::map<std::string, std::vector<LabelScore>> score_by(const Predictions& predictions, size_t group) {
  const auto thresholds = predictions.thresholds.empty() ? choose_thresholds(predictions) : predictions.thresholds;
  std::map<std::string, std::vector<int>> rows_of;
  for (int row = 0; row < std::ssize(predictions.exams); ++row)
    rows_of[predictions.exams[row].groups.at(group)].push_back(row);
  std::map<std::string, std::vector<LabelScore>> scores;
  for (const auto& [value, rows] : rows_of) {
    for (size_t label = 0; label < predictions.labels.size(); ++label)
      scores[value].push_back(
          score_of(predictions.labels[label], Ranking(predictions, label, rows), thresholds.at(label)));
  }
  return scores;
}

}  // namespace mri
