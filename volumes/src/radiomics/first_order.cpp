// IBSI's intensity statistics, and those of the histogram that are not the same again.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "volumes/src/radiomics/region.h"

namespace mri {

Measures intensity_measures_of(const Region& region) {
  std::vector<double> sorted = region.values;
  std::ranges::sort(sorted);
  const Eigen::Map<const Eigen::ArrayXd> values(sorted.data(), std::ssize(sorted));
  const auto percentile = [&](double percent) {
    const double place = percent / 100 * static_cast<double>(sorted.size() - 1);
    return std::lerp(sorted[static_cast<size_t>(place)], sorted[static_cast<size_t>(std::ceil(place))],
                     place - std::floor(place));
  };
  const double mean = values.mean(), variance = (values - mean).square().mean();
  const bool is_flat = sorted.front() == sorted.back();
  const auto first = std::ranges::lower_bound(sorted, percentile(10)),
             end = std::ranges::upper_bound(sorted, percentile(90));
  const Eigen::ArrayXd middle = values.segment(first - sorted.begin(), end - first);
  Eigen::ArrayXd shares = Eigen::ArrayXd::Zero(region.bins);
  for (const int64_t place : region.voxels)
    shares[region.levels[place] - 1] += 1.0 / static_cast<double>(sorted.size());
  return {{"stat_mean", mean},
          {"stat_var", variance},
          {"stat_skew", is_flat ? 0 : (values - mean).cube().mean() / std::pow(variance, 1.5)},
          {"stat_kurt", is_flat ? 0 : (values - mean).square().square().mean() / (variance * variance) - 3},
          {"stat_median", percentile(50)},
          {"stat_min", sorted.front()},
          {"stat_p10", percentile(10)},
          {"stat_p90", percentile(90)},
          {"stat_max", sorted.back()},
          {"stat_iqr", percentile(75) - percentile(25)},
          {"stat_range", sorted.back() - sorted.front()},
          {"stat_mad", (values - mean).abs().mean()},
          {"stat_rmad", middle.size() > 0 ? (middle - middle.mean()).abs().mean() : NAN},
          {"stat_medad", (values - percentile(50)).abs().mean()},
          {"stat_cov", std::sqrt(variance) / mean},
          {"stat_qcod", (percentile(75) - percentile(25)) / (percentile(75) + percentile(25))},
          {"stat_energy", values.square().sum()},
          {"stat_rms", std::sqrt(values.square().mean())},
          {"ih_entropy", entropy_in_bits(shares)},
          {"ih_uniformity", shares.square().sum()}};
}

}  // namespace mri
