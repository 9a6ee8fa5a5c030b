#include "train/src/statistics/auc.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "train/src/statistics/intervals.h"

namespace mri {
namespace {

// From here on, independent exams get DeLong's interval and test as other tools compute them.
constexpr double many_degrees = 30;

double degrees_of(const Ranking& ranking, const Auc& ranked) {
  std::vector<double> variances(ranking.patients);
  for (int patient = 0; patient < ranking.patients; ++patient)
    variances[patient] = std::pow(ranked.weights[0][patient], 2) + std::pow(ranked.weights[1][patient], 2);
  const double degrees = degrees_of_freedom(variances);
  return degrees >= many_degrees && !ranking.repeats_patients() ? INFINITY : degrees;
}

// With one exam a patient, the jackknife within each class is DeLong's variance.
double variance_of(const Ranking& ranking, const std::vector<double>& shifts) {
  if (ranking.repeats_patients()) return jackknife_variance(shifts);
  std::array<std::vector<double>, 2> by_side;
  for (const Ranking::Case& one : ranking.cases) by_side.at(one.positive ? 1 : 0).push_back(shifts[one.patient]);
  return jackknife_variance(by_side[0]) + jackknife_variance(by_side[1]);
}

// Newcombe's score interval. Its variance follows from the AUC and the counts alone, so it holds where the exams show
// too little spread, as when a few positives all happen to score high.
Estimate score_interval(const Ranking& ranking, const Auc& ranked) {
  const double negatives = effective_count(ranked.weights[0]);
  const double positives = effective_count(ranked.weights[1]);
  const auto holds = [&](double auc) {
    const double variance = auc * (1 - auc) / (positives * negatives) *
                            (1 + ((positives + negatives) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc)));
    return std::abs(auc - ranked.value) <= normal_quantile * std::sqrt(variance * widening_for_folds(ranking, auc));
  };
  const auto end_towards = [&](double outside) {
    double inside = ranked.value;
    for (int round = 0; round < 50; ++round) {
      const double middle = std::midpoint(inside, outside);
      (holds(middle) ? inside : outside) = middle;
    }
    return inside;
  };
  return {ranked.value, end_towards(0), end_towards(1)};
}

}  // namespace

Auc::Auc(const Ranking& ranking) : shifts(ranking.patients), weights{shifts, shifts} {
  // What leaves with a patient. A pair of two of their own exams must be counted once.
  struct Part {
    double wins = 0, pairs = 0;
    double negatives = 0, negatives_below = 0;  // their own, in the current fold
  };
  std::vector<Part> parts(ranking.patients);
  double wins = 0;
  double pairs = 0;
  for (const Cases fold : ranking.folds()) {
    const std::array<double, 2> all = count_sides(fold);
    pairs += all[0] * all[1];
    for (const Ranking::Case& one : fold) parts[one.patient].negatives += one.positive ? 0 : 1;
    std::array<double, 2> below{};
    for_each_tie(fold, [&](Cases tie) {
      const std::array<double, 2> here = count_sides(tie);
      for (const Ranking::Case& one : tie) parts[one.patient].negatives_below += one.positive ? 0 : 0.5;
      for (const Ranking::Case& one : tie) {
        Part& part = parts[one.patient];
        part.wins += one.positive ? below[0] + here[0] / 2 - part.negatives_below : all[1] - below[1] - here[1] / 2;
        part.pairs += one.positive ? all[0] - part.negatives : all[1];
        weights.at(one.positive ? 1 : 0)[one.patient] += all.at(one.positive ? 0 : 1);
      }
      for (const Ranking::Case& one : tie) parts[one.patient].negatives_below += one.positive ? 0 : 0.5;
      wins += here[1] * (below[0] + here[0] / 2);
      below = {below[0] + here[0], below[1] + here[1]};
    });
    for (const Ranking::Case& one : fold) parts[one.patient].negatives = parts[one.patient].negatives_below = 0;
  }
  value = wins / pairs;
  for (int patient = 0; patient < ranking.patients; ++patient) {
    const Part& part = parts[patient];
    shifts[patient] = part.pairs < pairs ? (value * part.pairs - part.wins) / (pairs - part.pairs) : NAN;
    for (std::vector<double>& side : weights) side[patient] /= pairs;
  }
}

double widening_for_folds(const Ranking& ranking, double auc) {
  return ranking.cross_validated ? 1 + 4 * auc * (1 - auc) : 1;
}

void estimate_auc(const Ranking& ranking, LabelScore& score) {
  const Auc ranked(ranking);
  const double variance = variance_of(ranking, ranked.shifts);
  if (!std::isnan(variance)) score.auc_variance = variance;
  const double degrees = degrees_of(ranking, ranked);
  score.auc = on_logit_scale(
      ranked.value, student_quantile(degrees) * std::sqrt(variance * widening_for_folds(ranking, ranked.value)));
  if (score.auc.low && degrees >= many_degrees) return;
  const Estimate assumed = score_interval(ranking, ranked);
  score.auc = {ranked.value, std::min(score.auc.low.value_or(1), *assumed.low),
               std::max(score.auc.high.value_or(0), *assumed.high)};
}

Difference test_aucs(const Ranking& ours, const Ranking& other) {
  const Auc first(ours);
  const Auc second(other);
  const double difference = first.value - second.value;
  Difference result{.label = {}, .other_auc = second.value, .auc_difference = {difference}};
  std::vector<double> shifts(first.shifts.size());
  std::ranges::transform(first.shifts, second.shifts, shifts.begin(), std::minus{});
  const double widening = std::midpoint(widening_for_folds(ours, first.value), widening_for_folds(other, second.value));
  const double deviation = std::sqrt(variance_of(ours, shifts) * widening);
  if (deviation > 0) {
    const double degrees = std::min(degrees_of(ours, first), degrees_of(other, second));
    const double reach = student_quantile(degrees) * deviation;
    result.auc_difference = {difference, std::max(-1.0, difference - reach), std::min(1.0, difference + reach)};
    result.p_value = student_p(difference / deviation, degrees);
  } else if (deviation == 0 && difference == 0) {
    result.p_value = 1;
  }
  return result;
}

}  // namespace mri
