#include "mri/train/score.h"

#include <algorithm>
#include <cmath>

#include "train/src/statistics/auc.h"
#include "train/src/statistics/calibration_figures.h"
#include "train/src/statistics/curves.h"
#include "train/src/statistics/figures.h"
#include "train/src/statistics/intervals.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// Among the exams that `counts` picks, the share whose call is right. Those without a call are left out.
template <class Counts>
Estimate share_called_rightly(const Ranking& ranking, Counts counts) {
  std::vector<PatientSum> patients(ranking.patients);
  for (const Ranking::Case& one : ranking.cases) {
    if (!one.call || !counts(one)) continue;
    patients[one.patient].sum += *one.call == one.positive ? 1 : 0;
    ++patients[one.patient].exams;
  }
  return share_over_patients(std::move(patients));
}

// With the interval of a share among the positive patients.
Estimate average_precision(const Ranking& ranking) {
  double mean = 0;
  double found = 0;
  for (const auto& [recall, precision] : precision_curve(ranking))
    mean += (recall - std::exchange(found, recall)) * precision;
  mean = std::min(mean, 1.0);
  const double patients = effective_count(ranking.exams_by_patient(true));
  if (mean > 1 - 1e-12) return wilson(1, patients);
  return on_logit_scale(mean, normal_quantile * std::sqrt(mean * (1 - mean) / patients));
}

LabelScore score_of(const std::string& label, const Ranking& ranking, std::optional<double> threshold) {
  LabelScore score{
      .label = label, .positives = ranking.positives, .negatives = ranking.negatives, .threshold = threshold};
  if (ranking.has_pairs()) {
    estimate_auc(ranking, score);
    score.average_precision = average_precision(ranking);
  }
  score.sensitivity = share_called_rightly(ranking, [](const Ranking::Case& one) { return one.positive; });
  score.specificity = share_called_rightly(ranking, [](const Ranking::Case& one) { return !one.positive; });
  score.ppv = share_called_rightly(ranking, [](const Ranking::Case& one) { return *one.call; });
  score.npv = share_called_rightly(ranking, [](const Ranking::Case& one) { return !*one.call; });
  if (!ranking.cases.empty()) estimate_calibration(ranking, score);
  return score;
}

}  // namespace

std::vector<LabelScore> score_labels(const ScoredTable& table, const std::vector<int>& rows) {
  const std::vector<std::string>& labels = table.given().labels;
  std::vector<LabelScore> scores;
  scores.reserve(labels.size());
  for (size_t label = 0; label < labels.size(); ++label)
    scores.push_back(score_of(labels[label], table.ranking(label, rows), table.thresholds().at(label)));
  return scores;
}

std::vector<LabelScore> score_fold(const ScoredTable& table, const std::vector<int>& rows) {
  std::vector<LabelScore> scores = score_labels(table, rows);
  for (size_t label = 0; label < scores.size() && !rows.empty(); ++label)
    scores[label].threshold = table.threshold(rows[0], label);
  return scores;
}

bool names_folds(const ScoredTable& table, size_t group) {
  return table.has_folds() && name_key(table.given().groups.at(group)) == "fold";
}

std::vector<OutcomeScore> score_outcomes(const Predictions& table, const std::vector<int>& rows) {
  std::vector<OutcomeScore> scores;
  for (const Outcome& outcome : table.outcomes) {
    const std::vector<OutcomeCase> cases = outcome_cases(table, scores.size(), rows);
    scores.push_back({outcome.name(), cases.size(), target_kinds().at(outcome.kind).figures(cases)});
  }
  return scores;
}

std::vector<OutcomeScore> score_outcomes(const Predictions& predictions) {
  return score_outcomes(predictions, every_row(predictions));
}

std::vector<std::optional<double>> choose_thresholds(const Predictions& predictions) {
  Predictions undecided = predictions;
  undecided.thresholds.clear();
  return ScoredTable(undecided).thresholds();
}

std::vector<LabelScore> score(const Predictions& predictions) {
  return score_labels(ScoredTable(predictions), every_row(predictions));
}

std::map<std::string, std::vector<LabelScore>> score_by(const Predictions& predictions, size_t group) {
  const ScoredTable table(predictions);
  std::map<std::string, std::vector<LabelScore>> scores;
  for (const auto& [value, rows] : rows_by_group(predictions, group))
    scores[value] = names_folds(table, group) ? score_fold(table, rows) : score_labels(table, rows);
  return scores;
}

}  // namespace mri
