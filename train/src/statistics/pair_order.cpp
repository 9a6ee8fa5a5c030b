#include "train/src/statistics/pair_order.h"

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>

#include "train/src/statistics/intervals.h"

namespace mri {

double PairOrder::score(const std::vector<double>& differences) const {
  double sum = 0;
  for (size_t index = 0; index < differences.size(); ++index)
    sum += weights.at(index) * std::tanh(differences[index] / scales.at(index));
  return sum;
}

bool PairOrder::is_reversed(double found) const {
  // Two things that are merely alike, such as series without the lesion that parts them, score about 0.
  constexpr double highest_score = -0.45, highest_p = 0.01;
  const double spread = std::max(deviation, 1e-3) * std::sqrt(1 + 1.0 / examples);
  return found < highest_score && student_p((mean - found) / spread, examples - 1) < highest_p;
}

std::optional<PairOrder> learn_order(const std::vector<std::vector<double>>& differences, OrderSettings settings) {
  constexpr double least_mean = 0.6;
  const auto count = static_cast<int>(differences.size());
  if (count < 4) return std::nullopt;
  std::vector<double> scales;
  Eigen::MatrixXd squashed(count, differences.front().size());
  for (Eigen::Index column = 0; column < squashed.cols(); ++column) {
    std::vector<double> sizes(count);
    for (int row = 0; row < count; ++row) sizes[row] = std::abs(differences[row][column]);
    std::ranges::sort(sizes);
    scales.push_back(std::max(settings.least_scale, (sizes[(count - 1) / 2] + sizes[count / 2]) / 2));
    for (int row = 0; row < count; ++row) squashed(row, column) = std::tanh(differences[row][column] / scales.back());
  }
  // Eigen's blocked products do not compile after fmt's headers unless the build optimises.
  Eigen::MatrixXd kernel = squashed.lazyProduct(squashed.transpose());
  kernel.diagonal().array() += settings.penalty * count;
  const Eigen::LDLT<Eigen::MatrixXd> factors(kernel);
  Eigen::MatrixXd inverse(count, count);
  for (int column = 0; column < count; ++column)
    inverse.col(column) = factors.solve(Eigen::VectorXd::Unit(count, column));
  const Eigen::VectorXd duals = inverse.rowwise().sum(), weights = squashed.transpose() * duals;
  const Eigen::ArrayXd left_out = 1 - duals.array() / inverse.diagonal().array();
  const double mean = left_out.mean();
  if (!(mean > least_mean)) return std::nullopt;
  return PairOrder{
      scales, {weights.begin(), weights.end()}, mean, std::sqrt((left_out - mean).square().sum() / (count - 1)), count};
}

}  // namespace mri
