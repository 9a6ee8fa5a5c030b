#include "train/src/statistics/curves.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "train/src/statistics/auc.h"
#include "train/src/statistics/intervals.h"

namespace mri {
namespace {

// Where the curve rises straight up at `x`, this is the top of that step.
double height_at(const Points& curve, double x) {
  const auto after = std::ranges::upper_bound(curve, x, {}, [](const auto& point) { return point[0]; });
  const auto& [left, below] = *std::prev(after);
  return after == curve.end() ? below : std::lerp(below, (*after)[1], (x - left) / ((*after)[0] - left));
}

}  // namespace

Points roc_curve(const Ranking& ranking) {
  struct Change {
    double jump = 0, slope = 0;
  };
  std::map<double, Change> changes;
  double pairs = 0;
  for (const Cases fold : ranking.folds()) {
    const std::array<double, 2> all = count_sides(fold);
    if (std::ranges::min(all) == 0) continue;
    pairs += all[0] * all[1];
    double negatives_left = all[0];
    for_each_tie(fold, [&](Cases tie) {
      const auto [negatives, positives] = count_sides(tie);
      const double end = negatives_left / all[0];
      negatives_left -= negatives;
      const double start = negatives_left / all[0];
      const double rise = positives * all[0];
      if (negatives == 0) {
        changes[start].jump += rise;
      } else {
        changes[start].slope += rise / (end - start);
        changes[end].slope -= rise / (end - start);
      }
    });
  }
  Points curve = {{0, 0}};
  double slope = 0;
  for (const auto& [x, change] : changes) {
    const double y = curve.back()[1] + slope * (x - curve.back()[0]);
    curve.insert(curve.end(), {{x, y}, {x, y + change.jump / pairs}});
    slope += change.slope / pairs;
  }
  for (auto& point : curve) point[1] = std::clamp(point[1], 0.0, 1.0);
  return curve;
}

// Each point of the curve is unsure along both axes. The band is what their joint regions sweep out.
Band roc_band(const Ranking& ranking) {
  constexpr int places = 100, angles = 12;
  const Points curve = roc_curve(ranking);
  const Auc ranked(ranking);
  const double widening = widening_for_folds(ranking, ranked.value);
  const double negatives = effective_count(ranked.weights[0]) / widening;
  const double positives = effective_count(ranked.weights[1]) / widening;
  Band band;
  for (int place = 0; place <= places; ++place) {
    const double x = 1.0 * place / places;
    double low = 1;
    double high = 0;
    for (int angle = 0; angle <= angles; ++angle) {
      const double turn = std::numbers::pi / 2 * angle / angles;
      const Estimate across = wilson(x, negatives, normal_quantile * std::sin(turn));
      const double z = normal_quantile * std::cos(turn);
      low = std::min(low, *wilson(*across.low > 0 ? height_at(curve, *across.low) : 0, positives, z).low);
      high = std::max(high, *wilson(height_at(curve, *across.high), positives, z).high);
    }
    band.low.push_back({x, low});
    band.high.push_back({x, high});
  }
  return band;
}

Points precision_curve(const Ranking& ranking) {
  // Each tie's place in its fold, from 0 at the top to 1. The mean of small folds' own curves would be too high.
  std::vector<std::pair<double, std::array<double, 2>>> ties;
  for (const Cases fold : ranking.folds()) {
    for_each_tie(fold, [&](Cases tie) {
      const auto from_top = static_cast<double>(2 * (fold.data() + fold.size() - tie.data()) - std::ssize(tie));
      ties.emplace_back(from_top / static_cast<double>(2 * fold.size()), count_sides(tie));
    });
  }
  std::ranges::sort(ties);
  Points curve;
  std::array<double, 2> called{};
  for (size_t i = 0; i < ties.size(); ++i) {
    called = {called[0] + ties[i].second[0], called[1] + ties[i].second[1]};
    if (i + 1 == ties.size() || ties[i + 1].first != ties[i].first)
      curve.push_back({called[1] / ranking.positives, called[1] / (called[0] + called[1])});
  }
  return curve;
}

std::vector<CalibrationBin> calibration_bins(const Ranking& ranking, int bins) {
  std::vector<std::pair<double, bool>> cases;
  cases.reserve(ranking.cases.size());
  for (const Ranking::Case& one : ranking.cases) cases.emplace_back(one.probability, one.positive);
  if (!std::ranges::is_sorted(cases)) std::ranges::sort(cases);
  std::vector<CalibrationBin> sums(bins);
  for (size_t i = 0, first_equal = 0; i < cases.size(); ++i) {
    if (cases[i].first != cases[first_equal].first) first_equal = i;
    CalibrationBin& bin = sums[first_equal * bins / cases.size()];
    bin = {bin.probability + cases[i].first, bin.frequency + (cases[i].second ? 1 : 0), bin.count + 1};
  }
  std::erase_if(sums, [](const CalibrationBin& bin) { return bin.count == 0; });
  for (CalibrationBin& bin : sums) bin = {bin.probability / bin.count, bin.frequency / bin.count, bin.count};
  return sums;
}

NetBenefit net_benefit(const Ranking& ranking, double threshold) {
  const double odds = threshold / (1 - threshold), exams = ranking.positives + ranking.negatives;
  double gain = 0;
  for (const Ranking::Case& one : ranking.cases) {
    if (one.probability >= threshold) gain += one.positive ? 1 : -odds;
  }
  return {gain / exams, (ranking.positives - odds * ranking.negatives) / exams};
}

}  // namespace mri
