#include "train/src/statistics/area.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "train/src/statistics/calibration.h"
#include "volumes/src/support/random.h"

namespace mri {
namespace {

constexpr int bootstrap_draws = 2000;
// Beyond this the bootstrap is slow, and agrees with the variance over patients that it converges to.
constexpr size_t most_bootstrapped = 20'000;

bool is_bootstrapped(const Ranking& ranking) {
  return ranking.repeats_patients() && ranking.cases.size() <= most_bootstrapped;
}

// Each exam counts as often as its patient. NaN when that leaves one class.
double weighted_area(const Ranking& ranking, const std::vector<double>& counts) {
  double wins = 0;
  std::array<double, 2> below{};
  for (size_t i = 0; i < ranking.ties(); ++i) {
    std::array<double, 2> here{};
    for (const Ranking::Case& one : ranking.tie(i)) here[one.positive ? 1 : 0] += counts[one.patient];
    wins += here[1] * (below[0] + here[0] / 2);
    below = {below[0] + here[0], below[1] + here[1]};
  }
  return wins / (below[0] * below[1]);
}

// By Case::place: how much each exam moves the area. These are DeLong's components, centred and scaled.
std::vector<double> influences(const Ranking& ranking) {
  const double area = area_of(ranking);
  const double m = ranking.positives;
  const double n = ranking.negatives;
  std::vector<double> result(ranking.cases.size());
  double positives_below = 0;
  double negatives_below = 0;
  for (size_t i = 0; i < ranking.ties(); ++i) {
    const auto positives = static_cast<double>(std::ranges::count_if(ranking.tie(i), &Ranking::Case::positive));
    const double negatives = static_cast<double>(ranking.tie(i).size()) - positives;
    for (const Ranking::Case& one : ranking.tie(i)) {
      result[one.place] = one.positive ? ((negatives_below + negatives / 2) / n - area) / m
                                       : ((m - positives_below - positives / 2) / m - area) / n;
    }
    positives_below += positives;
    negatives_below += negatives;
  }
  return result;
}

double variance_of(const Ranking& ranking, const std::vector<double>& influence) {
  double variance = 0;
  std::vector<double> by_patient(ranking.patients);
  for (const Ranking::Case& one : ranking.cases) {
    const double peers = one.positive ? ranking.positives : ranking.negatives;
    variance += influence[one.place] * influence[one.place] * peers / (peers - 1);
    by_patient[one.patient] += influence[one.place];
  }
  if (!ranking.repeats_patients()) return variance;
  return std::inner_product(by_patient.begin(), by_patient.end(), by_patient.begin(), 0.0) * ranking.patients /
         (ranking.patients - 1);
}

struct Bootstrap {
  double variance = 0;
  double low = 0;
  double high = 0;
};

template <class Statistic>
Bootstrap bootstrap(int patients, Statistic statistic) {
  Random random{0};
  std::vector<double> draws;
  for (int draw = 0; draw < bootstrap_draws; ++draw) {
    std::vector<double> counts(patients);
    for (int i = 0; i < patients; ++i) ++counts[random.below(patients)];
    if (const double drawn = statistic(counts); !std::isnan(drawn)) draws.push_back(drawn);
  }
  std::ranges::sort(draws);
  if (draws.empty() || draws.front() == draws.back()) return {};
  const auto count = static_cast<double>(draws.size());
  const double mean = std::accumulate(draws.begin(), draws.end(), 0.0) / count;
  Bootstrap result{.low = draws[draws.size() / 40], .high = draws[draws.size() - 1 - draws.size() / 40]};
  for (const double drawn : draws) result.variance += (drawn - mean) * (drawn - mean) / (count - 1);
  return result;
}

bool has_spread(const Ranking& ranking) {
  return ranking.positives > 1 && ranking.negatives > 1 && ranking.patients > 1;
}

}  // namespace

double area_of(const Ranking& ranking) { return weighted_area(ranking, std::vector<double>(ranking.patients, 1)); }

Estimate on_logit_scale(double share, double deviation) {
  if (deviation == 0 || share <= 0 || share >= 1) return {share};
  const double reach = normal_quantile * deviation / (share * (1 - share));
  return {share, sigmoid(logit_of(share) - reach), sigmoid(logit_of(share) + reach)};
}

void estimate_area(const Ranking& ranking, LabelScore& score) {
  const double area = area_of(ranking);
  score.auc = {area};
  if (!has_spread(ranking)) return;
  if (is_bootstrapped(ranking)) {
    const Bootstrap drawn =
        bootstrap(ranking.patients, [&](const std::vector<double>& counts) { return weighted_area(ranking, counts); });
    score.auc_variance = drawn.variance;
    if (drawn.variance > 0) score.auc = {area, drawn.low, drawn.high};
  } else {
    score.auc_variance = variance_of(ranking, influences(ranking));
    score.auc = on_logit_scale(area, std::sqrt(*score.auc_variance));
  }
}

Difference test_areas(const Ranking& ours, const Ranking& other) {
  Difference result;
  result.other_auc = area_of(other);
  const double difference = area_of(ours) - *result.other_auc;
  result.auc_difference = {difference};
  if (!has_spread(ours)) return result;
  double variance = 0;
  if (is_bootstrapped(ours)) {
    variance = bootstrap(ours.patients, [&](const std::vector<double>& counts) {
                 return weighted_area(ours, counts) - weighted_area(other, counts);
               }).variance;
  } else {
    std::vector<double> influence = influences(ours);
    std::ranges::transform(influence, influences(other), influence.begin(), std::minus{});
    variance = variance_of(ours, influence);
  }
  const double deviation = std::sqrt(variance);
  if (deviation > 0) {
    result.auc_difference = {difference, difference - normal_quantile * deviation,
                             difference + normal_quantile * deviation};
    result.p_value = std::erfc(std::abs(difference) / deviation / std::numbers::sqrt2);
  } else if (difference == 0) {
    result.p_value = 1;
  }
  return result;
}

}  // namespace mri
