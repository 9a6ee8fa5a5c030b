#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "mri/train/predict.h"
#include "volumes/src/support/random.h"

namespace mri {
namespace {

constexpr double normal_quantile = 1.959963984540054;  // of 0.975
constexpr int bootstrap_draws = 2000;

struct Case {
  float logit;
  bool positive;
  int64_t patient;
};

// Calls visit(positives, negatives, positives_below, negatives_below) for each run of equal logits, lowest first.
// Each case counts as often as its patient does.
template <class Visit>
void for_each_tie(const std::vector<Case>& sorted, const std::vector<double>& patient_counts, Visit visit) {
  double positives_below = 0;
  double negatives_below = 0;
  for (size_t next = 0; next < sorted.size();) {
    double positives = 0;
    double negatives = 0;
    for (const float logit = sorted[next].logit; next < sorted.size() && sorted[next].logit == logit; ++next) {
      (sorted[next].positive ? positives : negatives) += patient_counts[sorted[next].patient];
    }
    visit(positives, negatives, positives_below, negatives_below);
    positives_below += positives;
    negatives_below += negatives;
  }
}

// NaN when a class is absent.
double area(const std::vector<Case>& sorted, const std::vector<double>& patient_counts) {
  double wins = 0;
  double all_positives = 0;
  double all_negatives = 0;
  for_each_tie(sorted, patient_counts,
               [&](double positives, double negatives, double /*unused*/, double negatives_below) {
                 wins += positives * (negatives_below + negatives / 2);
                 all_positives += positives;
                 all_negatives += negatives;
               });
  return wins / (all_positives * all_negatives);
}

void add_delong_interval(const std::vector<Case>& sorted, const std::vector<double>& once, LabelScore& score) {
  const double auc = *score.auc;
  const double m = score.positives;
  const double n = score.negatives;
  double variance = 0;
  for_each_tie(sorted, once, [&](double positives, double negatives, double positives_below, double negatives_below) {
    variance += positives * std::pow((negatives_below + negatives / 2) / n - auc, 2) / (m * (m - 1));
    variance += negatives * std::pow((m - positives_below - positives / 2) / m - auc, 2) / (n * (n - 1));
  });
  if (variance == 0) return;
  const double centre = std::log(auc / (1 - auc));
  const double reach = normal_quantile * std::sqrt(variance) / (auc * (1 - auc));
  score.auc_low = 1 / (1 + std::exp(reach - centre));
  score.auc_high = 1 / (1 + std::exp(-reach - centre));
}

void add_bootstrap_interval(const std::vector<Case>& sorted, int64_t patients, LabelScore& score) {
  Random random{0};
  std::vector<double> areas;
  for (int draw = 0; draw < bootstrap_draws; ++draw) {
    std::vector<double> counts(patients);
    for (int64_t i = 0; i < patients; ++i) ++counts[random.below(patients)];
    if (const double drawn = area(sorted, counts); !std::isnan(drawn)) areas.push_back(drawn);
  }
  std::ranges::sort(areas);
  if (areas.empty() || areas.front() == areas.back()) return;
  const size_t tail = areas.size() / 40;
  score.auc_low = areas[tail];
  score.auc_high = areas[areas.size() - 1 - tail];
}

LabelScore score_label(const Predictions& predictions, size_t label) {
  LabelScore score;
  score.label = predictions.labels[label];
  std::vector<Case> cases;
  std::unordered_map<std::string_view, int64_t> patients;
  for (size_t row = 0; row < predictions.exams.size(); ++row) {
    const Exam& exam = predictions.exams[row];
    if (std::isnan(exam.labels[label])) continue;
    const bool positive = exam.labels[label] == 1;
    ++(positive ? score.positives : score.negatives);
    cases.push_back({predictions.logits[row][label], positive,
                     patients.try_emplace(exam.patient, std::ssize(patients)).first->second});
  }
  const bool invalid = std::ranges::any_of(cases, [](const Case& one) { return std::isnan(one.logit); });
  if (invalid || score.positives == 0 || score.negatives == 0) return score;

  std::ranges::sort(cases, {}, &Case::logit);
  const std::vector<double> once(patients.size(), 1);
  score.auc = area(cases, once);
  if (score.positives < 2 || score.negatives < 2) return score;
  if (patients.size() == cases.size()) {
    add_delong_interval(cases, once, score);
  } else {
    add_bootstrap_interval(cases, std::ssize(patients), score);
  }
  return score;
}

}  // namespace

std::vector<LabelScore> score(const Predictions& predictions) {
  std::vector<LabelScore> scores;
  scores.reserve(predictions.labels.size());
  for (size_t label = 0; label < predictions.labels.size(); ++label) scores.push_back(score_label(predictions, label));
  return scores;
}

}  // namespace mri
