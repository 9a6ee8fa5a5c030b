#include "volumes/src/inspect/shortcut_ranks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/internal/distributions.h"
#include "volumes/internal/inspect/shortcuts.h"

namespace mri {
namespace {

// An event comes before a censoring at the same time.
bool surely_below(const RankedTruth& one, const RankedTruth& other) {
  return one.exact && (one.value < other.value || (one.value == other.value && !other.exact));
}

// Gehan's: how many others surely lie below each, less how many surely lie above. Without censoring these are ranks.
std::vector<double> gehan_scores(const std::vector<RankedTruth>& truths) {
  std::vector<std::pair<double, bool>> all, exact;
  for (const RankedTruth& truth : truths) {
    all.emplace_back(truth.value, !truth.exact);
    if (truth.exact) exact.push_back(all.back());
  }
  std::ranges::sort(all);
  std::ranges::sort(exact);
  std::vector<double> scores;
  for (const RankedTruth& truth : truths) {
    const std::pair key(truth.value, !truth.exact);
    const auto above = truth.exact ? all.end() - std::ranges::upper_bound(all, key) : 0;
    scores.push_back(static_cast<double>(std::ranges::lower_bound(exact, key) - exact.begin() - above));
  }
  return scores;
}

std::vector<double> ranks_of(const std::vector<double>& facts) {
  std::vector<RankedTruth> truths;
  truths.reserve(facts.size());
  for (const double fact : facts) truths.push_back({fact});
  return gehan_scores(truths);
}

// The permutation test of the sum of products of two lists that each sum to 0. Few events or a rare value skew that
// sum, so its longer tail is a gamma distribution's, by Wilson and Hilferty's approximation.
double permutation_p(const std::vector<double>& scores, const std::vector<double>& facts) {
  const auto n = static_cast<double>(scores.size());
  const auto moment = [](const std::vector<double>& values, int power) {
    return std::accumulate(values.begin(), values.end(), 0.0,
                           [&](double sum, double one) { return sum + one * one * (power == 3 ? one : 1); });
  };
  const double variance = moment(scores, 2) * moment(facts, 2) / (n - 1);
  if (variance <= 0) return 1;
  const double signed_z = std::inner_product(scores.begin(), scores.end(), facts.begin(), 0.0) / std::sqrt(variance);
  const double skew =
      (signed_z < 0 ? -n : n) / ((n - 1) * (n - 2)) * moment(scores, 3) * moment(facts, 3) / std::pow(variance, 1.5);
  double z = std::abs(signed_z);
  if (skew > 1e-6) z = 6 / skew * (std::cbrt(1 + skew * z / 2) - 1) + skew / 6;
  return 2 * normal_cdf(-z);
}

// Harrell's, in the direction in which it is above 0.5.
double concordance_with(const std::vector<RankedTruth>& truths, const std::vector<double>& facts) {
  double pairs = 0, agreeing = 0;
  for (size_t low = 0; low < truths.size(); ++low) {
    for (size_t high = 0; high < truths.size(); ++high) {
      if (!surely_below(truths[low], truths[high])) continue;
      ++pairs;
      agreeing += facts[low] < facts[high] ? 1 : facts[low] == facts[high] ? 0.5 : 0;
    }
  }
  return std::max(agreeing, pairs - agreeing) / pairs;
}

// The AUC is for the two halves of the scores, so that it compares with a label's. Two values that part the exams
// perfectly have a concordance of only 0.75.
LinkEvidence with_strength(double p, const std::vector<RankedTruth>& truths, const std::vector<double>& scores,
                           const std::vector<double>& facts) {
  if (p > false_alarm_rate) return {p};
  const std::vector<double> ranks = ranks_of(facts), halves = ranks_of(scores);
  double upper = 0, lead = 0;
  for (size_t exam = 0; exam < ranks.size(); ++exam) {
    upper += halves[exam] > 0 ? 1 : 0;
    lead += halves[exam] > 0 ? ranks[exam] : 0;
  }
  const double pairs = upper * (static_cast<double>(ranks.size()) - upper);
  return {p, 0.5 + std::abs(lead) / (2 * pairs), concordance_with(truths, facts)};
}

// Each common value against the rest. Values that under one exam in fifty has are pooled.
LinkEvidence test_groups(const std::vector<RankedTruth>& truths, const std::vector<double>& scores,
                         const std::vector<double>& facts) {
  const auto n = static_cast<double>(facts.size());
  std::map<double, std::vector<size_t>> by_value;
  for (size_t exam = 0; exam < facts.size(); ++exam) by_value[facts[exam]].push_back(exam);
  std::vector<std::vector<size_t>> groups(1);
  for (const auto& [value, exams] : by_value) {
    std::vector<size_t>& group =
        static_cast<double>(exams.size()) >= std::max(3.0, n / 50) ? groups.emplace_back() : groups.front();
    group.insert(group.end(), exams.begin(), exams.end());
  }
  std::erase_if(groups, [](const std::vector<size_t>& group) { return group.empty(); });
  double p = 1;
  std::vector<double> means(facts.size());
  for (const std::vector<size_t>& group : groups) {
    const auto size = static_cast<double>(group.size());
    std::vector<double> member(facts.size(), -size);
    double sum = 0;
    for (const size_t exam : group) {
      member[exam] += n;
      sum += scores[exam];
    }
    for (const size_t exam : group) means[exam] = sum / size;
    p = std::min(p, permutation_p(scores, member));
  }
  // With two groups, both tests are one and the same.
  return with_strength(groups.size() > 2 ? p * static_cast<double>(groups.size()) : p, truths, scores, means);
}

}  // namespace

std::vector<LinkEvidence> test_outcome(const std::vector<RankedTruth>& truths, const std::vector<double>& facts,
                                       bool ordered) {
  if (facts.size() < 3) return {};
  const auto [least, greatest] = std::ranges::minmax(facts);
  if (least == greatest) return {};
  const std::vector<double> scores = gehan_scores(truths);
  const bool two_values = std::ranges::all_of(facts, [&](double fact) { return fact == least || fact == greatest; });
  if (!ordered || two_values) return {test_groups(truths, scores, facts)};
  return {with_strength(permutation_p(scores, ranks_of(facts)), truths, scores, facts),
          test_groups(truths, scores, facts)};
}

}  // namespace mri
