#include "train/src/statistics/calibration_figures.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "base/internal/distributions.h"
#include "train/src/statistics/calibration.h"
#include "train/src/statistics/curves.h"
#include "train/src/statistics/intervals.h"

namespace mri {
namespace {

Estimate brier_score(const Ranking& ranking) {
  std::vector<PatientSum> patients(ranking.patients);
  for (const Ranking::Case& one : ranking.cases) {
    patients[one.patient].sum += std::pow(one.probability - (one.positive ? 1 : 0), 2);
    ++patients[one.patient].exams;
  }
  const Mean mean = mean_over_patients(std::move(patients));
  return on_logit_scale(mean.value, student_quantile(mean.degrees) * std::sqrt(mean.variance));
}

// Of the intercept and the slope, by the sandwich estimator with patients as clusters.
Eigen::Vector2d standard_errors(const Ranking& ranking, const std::vector<double>& logits, const Line& line) {
  Eigen::Matrix2d information = Eigen::Matrix2d::Zero(), spread = information;
  std::vector<std::array<double, 2>> gradients(ranking.patients);
  for (size_t place = 0; place < logits.size(); ++place) {
    const Ranking::Case& one = ranking.cases[place];
    const double x = logits[place], p = sigmoid(line.intercept + line.slope * x);
    const double residual = (one.positive ? 1 : 0) - p, weight = p * (1 - p);
    information += Eigen::Matrix2d{{weight, weight * x}, {weight * x, weight * x * x}};
    gradients[one.patient][0] += residual;
    gradients[one.patient][1] += residual * x;
  }
  for (const auto& [one, two] : gradients) spread += Eigen::Matrix2d{{one * one, one * two}, {one * two, two * two}};
  const double patients = ranking.patients, exams = ranking.positives + ranking.negatives;
  const Eigen::Matrix2d inverse = information.inverse();
  return (patients / (patients - 1) * (exams - 1) / (exams - 2) * inverse * spread * inverse).diagonal().cwiseSqrt();
}

}  // namespace

void estimate_calibration(const Ranking& ranking, LabelScore& score) {
  score.brier = brier_score(ranking);
  score.calibration_error = 0;
  for (const CalibrationBin& bin : calibration_bins(ranking, 10))
    *score.calibration_error +=
        std::abs(bin.probability - bin.frequency) * bin.count / static_cast<double>(ranking.cases.size());

  std::vector<double> logits, truths;
  for (const Ranking::Case& one : ranking.cases) {
    logits.push_back(logit_of(std::clamp(one.probability, 1e-12, 1 - 1e-12)));
    truths.push_back(one.positive ? 1 : 0);
  }
  const std::optional<Line> line = fit_logistic(logits, truths);
  if (!line) return;
  const Eigen::Vector2d reach = student_quantile(ranking.patients - 1) * standard_errors(ranking, logits, *line);
  const auto around = [](double value, double by) {
    return std::isfinite(by) && by > 0 ? Estimate{value, value - by, value + by} : Estimate{value};
  };
  score.calibration_intercept = around(line->intercept, reach[0]);
  score.calibration_slope = around(line->slope, reach[1]);
}

}  // namespace mri
