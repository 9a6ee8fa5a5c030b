// IBSI's features of the grey level co-occurrence and run length matrices.

#include <algorithm>
#include <cmath>

#include "volumes/src/radiomics/region.h"

namespace mri {
namespace {

using Eigen::ArrayXXd;

// 1, 2, 3 and so on down each column of a matrix of that shape, or along each row.
ArrayXXd row_numbers(const ArrayXXd& like) {
  return Eigen::ArrayXd::LinSpaced(like.rows(), 1, static_cast<double>(like.rows())).replicate(1, like.cols());
}
ArrayXXd column_numbers(const ArrayXXd& like) { return row_numbers(like.transpose()).transpose(); }

// The distribution of a whole number from 0 up that each cell has.
ArrayXXd shares_by(const ArrayXXd& number, const ArrayXXd& shares) {
  ArrayXXd sums = ArrayXXd::Zero(std::lround(number.maxCoeff()) + 1, 1);
  for (Eigen::Index cell = 0; cell < shares.size(); ++cell) sums(std::lround(number(cell))) += shares(cell);
  return sums;
}

double variance_of(const ArrayXXd& values, const ArrayXXd& shares) {
  return ((values - (values * shares).sum()).square() * shares).sum();
}

}  // namespace

Measures cooccurrence_measures_of(const Region& region, const std::vector<int64_t>& steps) {
  ArrayXXd counts = ArrayXXd::Zero(region.bins, region.bins);
  for (const int64_t place : region.voxels) {
    for (const int64_t step : steps) {
      if (const int other = region.levels[place + step]; other > 0) ++counts(region.levels[place] - 1, other - 1);
    }
  }
  const ArrayXXd shares = (counts + counts.transpose()) / (2 * counts.sum());
  const ArrayXXd first = row_numbers(shares), second = column_numbers(shares), apart = (first - second).abs();
  const auto mean_of = [&](const ArrayXXd& values) { return (values * shares).sum(); };
  const double mean = mean_of(first), variance = variance_of(first, shares), bins = region.bins;
  const double joint = entropy_in_bits(shares), single = entropy_in_bits(shares.rowwise().sum());
  const ArrayXXd cluster = first + second - 2 * mean;
  Measures all = {{"cm_joint_max", shares.maxCoeff()},
                  {"cm_joint_avg", mean},
                  {"cm_joint_var", variance},
                  {"cm_joint_entr", joint},
                  {"cm_diff_avg", mean_of(apart)},
                  {"cm_diff_var", variance_of(apart, shares)},
                  {"cm_diff_entr", entropy_in_bits(shares_by(apart, shares))},
                  {"cm_sum_avg", 2 * mean},
                  {"cm_sum_var", mean_of(cluster.square())},
                  {"cm_sum_entr", entropy_in_bits(shares_by(first + second, shares))},
                  {"cm_energy", shares.square().sum()},
                  {"cm_contrast", mean_of(apart.square())},
                  {"cm_dissimilarity", mean_of(apart)},
                  {"cm_inv_diff", mean_of(1 / (1 + apart))},
                  {"cm_inv_diff_norm", mean_of(1 / (1 + apart / bins))},
                  {"cm_inv_diff_mom", mean_of(1 / (1 + apart.square()))},
                  {"cm_inv_diff_mom_norm", mean_of(1 / (1 + (apart / bins).square()))},
                  {"cm_inv_var", mean_of(apart.min(1) / apart.max(1).square())},
                  {"cm_corr", mean_of((first - mean) * (second - mean)) / variance},
                  {"cm_auto_corr", mean_of(first * second)},
                  {"cm_clust_tend", mean_of(cluster.square())},
                  {"cm_clust_shade", mean_of(cluster.cube())},
                  {"cm_clust_prom", mean_of(cluster.square().square())},
                  {"cm_info_corr1", (joint - 2 * single) / single},
                  {"cm_info_corr2", std::sqrt(1 - std::exp(-2 * std::max(0.0, 2 * single - joint)))}};
  for (auto& [name, value] : all) value = counts.sum() > 0 ? value : NAN;
  return all;
}

Measures run_length_measures_of(const Region& region, const std::vector<int64_t>& steps) {
  ArrayXXd counts = ArrayXXd::Zero(region.bins, std::ranges::max(region.shape));
  for (const int64_t place : region.voxels) {
    const int level = region.levels[place];
    for (const int64_t step : steps) {
      if (region.levels[place - step] == level) continue;
      int64_t length = 1;
      while (region.levels[place + length * step] == level) ++length;
      ++counts(level - 1, length - 1);
    }
  }
  const double runs = counts.sum();
  const ArrayXXd shares = counts / runs, level = row_numbers(shares), length = column_numbers(shares);
  const ArrayXXd high = level.square(), long_run = length.square();
  const double by_level = shares.rowwise().sum().square().sum(), by_length = shares.colwise().sum().square().sum();
  return {{"rlm_sre", (shares / long_run).sum()},
          {"rlm_lre", (shares * long_run).sum()},
          {"rlm_lgre", (shares / high).sum()},
          {"rlm_hgre", (shares * high).sum()},
          {"rlm_srlge", (shares / high / long_run).sum()},
          {"rlm_srhge", (shares * high / long_run).sum()},
          {"rlm_lrlge", (shares * long_run / high).sum()},
          {"rlm_lrhge", (shares * high * long_run).sum()},
          {"rlm_glnu", by_level * runs},
          {"rlm_glnu_norm", by_level},
          {"rlm_rlnu", by_length * runs},
          {"rlm_rlnu_norm", by_length},
          {"rlm_r_perc", runs / static_cast<double>(region.voxels.size() * steps.size())},
          {"rlm_gl_var", variance_of(level, shares)},
          {"rlm_rl_var", variance_of(length, shares)},
          {"rlm_rl_entr", entropy_in_bits(shares)}};
}

}  // namespace mri
