// Bayesian model averaging over the ways in which a model's probabilities go wrong. A plain fit costs half a nat for
// each of its parameters, shared among the exams, which for a few dozen is more than most models stand to gain.

#include "train/src/statistics/softmax_fit.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/internal/distributions.h"

namespace mri {
namespace softmax_fit {
namespace {

// A column for each exam.
using Matrix = Eigen::MatrixXd;
// The intercepts, and then the slope.
using Values = Eigen::VectorXd;

// Deviations of a prior.
constexpr double fixed = 1e-5, unbounded = 1e3;
// Above 0, so that a model that looks worse than chance keeps its order.
constexpr double least_slope = 1e-3;

enum class Scores { own, scaled, standardised };

struct Hypothesis {
  double chance;
  Scores scores;
  double slope, slope_deviation;
  bool adds_shares;  // the intercepts lie around the logarithms of the classes' shares, and not around 0
  double intercept_deviation;
};

// The chances keep the cost to a calibrated model under 5% of its log loss from 15 exams up.
constexpr std::array<Hypothesis, 7> hypotheses = {{
    {0.60, Scores::own, 1, fixed, false, fixed},    // calibrated
    {0.10, Scores::own, 1, fixed, true, fixed},     // trained with balanced classes
    {0.02, Scores::own, 1, fixed, false, 1.5},      // otherwise shifted
    {0.19, Scores::own, 0.4, 0.35, false, fixed},   // overconfident
    {0.03, Scores::own, 0.4, 0.35, true, fixed},    // and trained with balanced classes
    {0.05, Scores::scaled, 0, 2, false, fixed},     // of any confidence
    {0.01, Scores::standardised, 0, 2, false, 1.5}  // of any confidence and any shift
}};

struct Prior {
  Values mean, precision;

  Prior(const Eigen::VectorXd& intercepts, double intercept_deviation, double slope, double slope_deviation)
      : mean(Values::Constant(intercepts.size() + 1, slope)),
        precision(Values::Constant(intercepts.size() + 1, std::pow(intercept_deviation, -2))) {
    mean.head(intercepts.size()) = intercepts;
    precision[intercepts.size()] = std::pow(slope_deviation, -2);
  }
};

// Fills `p` for one exam's scores `x`, and returns the logarithm of what they were divided by.
double probabilities_at(const Values& values, const double* x, std::vector<double>& p) {
  const auto classes = std::ssize(p);
  double highest = -INFINITY, sum = 0;
  for (Eigen::Index k = 0; k < classes; ++k) highest = std::max(highest, p[k] = values[classes] * x[k] + values[k]);
  for (double& one : p) sum += one = std::exp(one - highest);
  for (double& one : p) one /= sum;
  return highest + std::log(sum);
}

struct Posterior {
  Values values;
  double loss = 0;        // the negative logarithm of likelihood and prior
  Values descent = {};    // minus its gradient
  Matrix curvature = {};  // the lower half
};

Posterior posterior_at(const Values& values, const Matrix& scores, const Matrix& truths, const Prior& prior) {
  const Eigen::Index classes = scores.rows();
  Posterior at{values, 0, Values::Zero(classes + 1), Matrix::Zero(classes + 1, classes + 1)};
  for (Eigen::Index k = 0; k <= classes; ++k) {
    at.descent[k] = prior.precision[k] * (prior.mean[k] - values[k]);
    at.loss += at.descent[k] * (prior.mean[k] - values[k]) / 2;
    at.curvature(k, k) = prior.precision[k];
  }
  std::vector<double> p(classes);
  for (Eigen::Index exam = 0; exam < scores.cols(); ++exam) {
    const double* x = &scores(0, exam);
    const double divisor = probabilities_at(values, x, p);
    double mean_x = 0;
    for (Eigen::Index k = 0; k < classes; ++k) mean_x += p[k] * x[k];
    for (Eigen::Index k = 0; k < classes; ++k) {
      const double truth = truths(k, exam), offset = x[k] - mean_x;
      at.loss += truth * (divisor - values[classes] * x[k] - values[k]);
      at.descent[k] += truth - p[k];
      at.descent[classes] += truth * offset;
      for (Eigen::Index j = 0; j <= k; ++j) at.curvature(k, j) += p[k] * ((j == k ? 1 : 0) - p[j]);
      at.curvature(classes, k) += p[k] * offset;
      at.curvature(classes, classes) += p[k] * offset * offset;
    }
  }
  return at;
}

// Newton's method, from flat probabilities. A step that raises the loss is halved.
Posterior most_probable(const Matrix& scores, const Matrix& truths, const Prior& prior) {
  Posterior at = posterior_at(Values::Zero(scores.rows() + 1), scores, truths, prior);
  Values step = at.curvature.ldlt().solve(at.descent);
  for (int round = 0; round < 200 && step.dot(at.descent) > 1e-14; ++round) {
    Posterior next = posterior_at(at.values + step, scores, truths, prior);
    if (next.loss <= at.loss + 1e-9 * (1 + at.loss)) {
      at = std::move(next);
      step = at.curvature.ldlt().solve(at.descent);
    } else {
      step /= 2;
    }
  }
  return at;
}

struct Verdict {
  double log_evidence;
  Values values;  // their posterior mean
};

// By Laplace's approximation, with prior and posterior cut off at a slope of 0.
Verdict weigh(const Matrix& scores, const Matrix& truths, const Prior& prior) {
  const Eigen::Index slope = scores.rows();
  const Posterior best = most_probable(scores, truths, prior);
  const Eigen::LDLT<Matrix> factors(best.curvature);
  const Values covariance = factors.solve(Values::Unit(slope + 1, slope));
  const double deviation = std::sqrt(covariance[slope]);
  const double z = std::max(-30.0, best.values[slope] / deviation);
  const double kept = normal_cdf(z);
  double evidence = std::log(kept / normal_cdf(prior.mean[slope] * std::sqrt(prior.precision[slope])));
  for (Eigen::Index k = 0; k <= slope; ++k) evidence += std::log(prior.precision[k] / factors.vectorD()[k]) / 2;
  const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
  return {evidence - best.loss, best.values + covariance * (density / kept / deviation)};
}

// By Scores.
std::array<Matrix, 3> forms_of(const Matrix& own) {
  const auto scaled = [](const Matrix& x) -> Matrix {
    return x / std::max(1e-6, std::sqrt(x.squaredNorm() / static_cast<double>(x.size())));
  };
  const Matrix contrasts = own.rowwise() - own.colwise().mean();
  const Eigen::VectorXd means = contrasts.rowwise().mean();
  return {own, scaled(contrasts), scaled(contrasts.colwise() - means)};
}

// What the hypotheses say of these exams, each weighed by its chance and its evidence. Of a fault, only the evidence
// beyond that of the first counts, or its mere chance would blur a model that makes no mistakes.
Matrix averaged_probabilities(const Matrix& own, const Matrix& truths) {
  const std::array<Matrix, 3> forms = forms_of(own);
  const Eigen::VectorXd log_shares = (truths.rowwise().sum().array() + 1).log();
  std::vector<Verdict> verdicts;
  for (const Hypothesis& one : hypotheses) {
    const Prior prior(log_shares * (one.adds_shares ? 1.0 : 0.0), one.intercept_deviation, one.slope,
                      one.slope_deviation);
    verdicts.push_back(weigh(forms.at(static_cast<size_t>(one.scores)), truths, prior));
  }
  const double highest = std::ranges::max_element(verdicts, {}, &Verdict::log_evidence)->log_evidence;
  Matrix sums = Matrix::Zero(own.rows(), own.cols());
  std::vector<double> p(own.rows());
  double total = 0;
  for (size_t one = 0; one < verdicts.size(); ++one) {
    const auto evidence = [&](size_t of) { return std::exp(verdicts[of].log_evidence - highest); };
    const double weight = hypotheses.at(one).chance * (evidence(one) - (one > 0 ? evidence(0) : 0));
    if (!(weight > 0)) continue;
    total += weight;
    const Matrix& scores = forms.at(static_cast<size_t>(hypotheses.at(one).scores));
    for (Eigen::Index exam = 0; exam < own.cols(); ++exam) {
      probabilities_at(verdicts[one].values, &scores(0, exam), p);
      for (Eigen::Index k = 0; k < own.rows(); ++k) sums(k, exam) += weight * p[k];
    }
  }
  return sums / total;
}

// Weights store one slope, so this is the one softmax that comes nearest to the average.
SoftmaxFit nearest_to_average(const Matrix& scores, const Matrix& truths) {
  const Eigen::Index classes = scores.rows();
  const Matrix wanted = averaged_probabilities(scores, truths);
  const Eigen::VectorXd zeros = Eigen::VectorXd::Zero(classes);
  Values values = most_probable(scores, wanted, {zeros, unbounded, 1, unbounded}).values;
  if (!(values[classes] > least_slope))
    values = most_probable(scores, wanted, {zeros, unbounded, least_slope, fixed}).values;
  return {std::max(least_slope, values[classes]), {values.begin(), values.begin() + classes}};
}

}  // namespace
}  // namespace softmax_fit

SoftmaxFit fit_shrunk_softmax(const std::vector<double>& scores, const std::vector<double>& truths, int classes) {
  const Eigen::Index exams = std::ssize(scores) / classes;
  return softmax_fit::nearest_to_average(Eigen::MatrixXd::Map(scores.data(), classes, exams),
                                         Eigen::MatrixXd::Map(truths.data(), classes, exams));
}

}  // namespace mri
