#include "train/src/statistics/calibration.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

namespace mri {
namespace {

// Above 0, so that a model that looks worse than chance keeps its order.
constexpr double least_slope = 1e-3;

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Another tool's table may hold infinite logits.
double finite(double logit) { return std::isinf(logit) ? std::copysign(100, logit) : logit; }

double log_sigmoid(double logit) { return std::min(finite(logit), 0.0) - std::log1p(std::exp(-std::abs(logit))); }

Line calibrate_label(const Predictions& table, const std::vector<int>& rows, size_t label) {
  std::vector<double> logits;
  std::vector<double> truths;
  for (const int row : rows) {
    if (std::isnan(table.exams[row].labels[label])) continue;
    logits.push_back(finite(table.logits[row][label]));
    truths.push_back(table.exams[row].labels[label]);
  }
  if (std::ranges::none_of(truths, is_positive) || std::ranges::none_of(truths, is_negative)) return {};
  // Platt's targets fall short of 0 and 1, which keeps the slope finite where the classes are separated.
  const double positives = std::accumulate(truths.begin(), truths.end(), 0.0);
  const double negatives = static_cast<double>(truths.size()) - positives;
  for (double& truth : truths) truth = std::lerp(1 / (negatives + 2), (positives + 1) / (positives + 2), truth);
  const std::optional<Line> line = fit_logistic(logits, truths);
  if (line && line->slope > least_slope) return *line;
  return {least_slope, logit_of(mean_of(truths)) - least_slope * mean_of(logits)};
}

// A softmax of slope * x + intercepts, fitted to `wanted` by Newton's method. Both have a column for each exam.
// `values` holds the intercepts and then the slope, which stays as given unless it is `free`.
Eigen::VectorXd fit_softmax(const Eigen::MatrixXd& x, const Eigen::MatrixXd& wanted, Eigen::VectorXd values,
                            bool free) {
  const Eigen::Index classes = x.rows();
  Eigen::VectorXd step = Eigen::VectorXd::Zero(classes + 1);
  double last_loss = INFINITY;
  for (int round = 0; round < 200; ++round) {
    double loss = 0;
    Eigen::VectorXd gradient = Eigen::VectorXd::Zero(classes + 1);
    // Adding a constant to all intercepts changes nothing, so the curvature needs a floor.
    Eigen::MatrixXd curvature = 1e-9 * Eigen::MatrixXd::Identity(classes + 1, classes + 1);
    std::vector<double> p(classes);
    for (Eigen::Index exam = 0; exam < x.cols(); ++exam) {
      for (Eigen::Index k = 0; k < classes; ++k) p[k] = values[classes] * x(k, exam) + values[k];
      softmax(p);
      double mean_x = 0;
      for (Eigen::Index k = 0; k < classes; ++k) mean_x += p[k] * x(k, exam);
      for (Eigen::Index k = 0; k < classes; ++k) {
        const double offset = free ? x(k, exam) - mean_x : 0;
        loss -= wanted(k, exam) * std::log(p[k]);
        gradient[k] += wanted(k, exam) - p[k];
        gradient[classes] += wanted(k, exam) * offset;
        for (Eigen::Index j = 0; j <= k; ++j) curvature(k, j) += p[k] * ((j == k ? 1 : 0) - p[j]);
        curvature(classes, k) += p[k] * offset;
        curvature(classes, classes) += p[k] * offset * offset;
      }
    }
    if (!(loss <= last_loss + 1e-9 * (1 + last_loss))) {
      values -= step /= 2;
      continue;
    }
    last_loss = loss;
    values += step = curvature.ldlt().solve(gradient);
    if (step.dot(gradient) < 1e-14) break;
  }
  return values;
}

// One slope serves all classes. A slope for each would turn down just those that these exams happen to rank wrongly.
void calibrate_classes(const Predictions& table, std::vector<int> rows, const ClassLabels& classes,
                       std::vector<Line>& lines) {
  std::erase_if(rows, [&](int row) { return std::isnan(table.exams[row].labels[classes.labels[0]]); });
  const Eigen::Index count = std::ssize(classes.labels);
  Eigen::MatrixXd x(count, rows.size());
  Eigen::MatrixXd wanted(count, rows.size());
  for (Eigen::Index exam = 0; exam < x.cols(); ++exam) {
    for (Eigen::Index k = 0; k < count; ++k) {
      x(k, exam) = log_sigmoid(table.logits[rows[exam]][classes.labels[k]]);
      wanted(k, exam) = table.exams[rows[exam]].labels[classes.labels[k]];
    }
  }
  const Eigen::VectorXd sizes = wanted.rowwise().sum();
  if ((sizes.array() > 0).count() < 2) return;
  // Platt's targets for any number of classes: each class's exams gain one imagined exam of every class.
  for (Eigen::Index exam = 0; exam < x.cols(); ++exam) {
    const double peers = wanted.col(exam).dot(sizes);
    wanted.col(exam) = (wanted.col(exam).array() * peers + 1) / (peers + static_cast<double>(count));
  }
  Eigen::VectorXd values = fit_softmax(x, wanted, Eigen::VectorXd::Zero(count + 1), true);
  if (!(values[count] > least_slope))
    values = fit_softmax(x, wanted, least_slope * Eigen::VectorXd::Unit(count + 1, count), false);
  for (Eigen::Index k = 0; k < count; ++k) lines[classes.labels[k]] = {values[count], values[k] - values[0]};
}

}  // namespace

void softmax(std::vector<double>& values) {
  const double highest = std::ranges::max(values);
  double sum = 0;
  for (double& value : values) sum += value = std::exp(value - highest);
  for (double& value : values) value /= sum;
}

// Newton's method, from the flat line. A full step overshoots on a rare label that is well separated, so one that
// raises the loss is halved.
std::optional<Line> fit_logistic(const std::vector<double>& x, const std::vector<double>& y) {
  const double centre = mean_of(x);
  Line line{0, logit_of(mean_of(y))};
  Line step{0, 0};
  double last_loss = INFINITY;
  for (int round = 0; round < 30;) {
    double loss = 0, of_intercept = 0, of_slope = 0, weight = 0, weight_x = 0, weight_xx = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double offset = x[i] - centre;
      const double logit = line.slope * offset + line.intercept;
      const double p = sigmoid(logit);
      loss += std::max(logit, 0.0) - y[i] * logit - std::log(std::max(p, 1 - p));
      of_intercept += y[i] - p;
      of_slope += (y[i] - p) * offset;
      weight += p * (1 - p);
      weight_x += p * (1 - p) * offset;
      weight_xx += p * (1 - p) * offset * offset;
    }
    if (loss > last_loss + 1e-9 * (1 + last_loss)) {
      step = {step.slope / 2, step.intercept / 2};
      line = {line.slope - step.slope, line.intercept - step.intercept};
      continue;
    }
    last_loss = loss;
    ++round;
    const double determinant = weight * weight_xx - weight_x * weight_x;
    if (!(determinant > 1e-9 * weight * weight_xx)) return std::nullopt;
    step = {(weight * of_slope - weight_x * of_intercept) / determinant,
            (weight_xx * of_intercept - weight_x * of_slope) / determinant};
    line = {line.slope + step.slope, line.intercept + step.intercept};
    if (std::abs(step.slope) <= 1e-9 * (1 + std::abs(line.slope)) && std::abs(step.intercept) <= 1e-9)
      return Line{line.slope, line.intercept - line.slope * centre};
  }
  return std::nullopt;
}

Calibration calibrate(const Predictions& table, const std::vector<int>& rows) {
  Calibration calibration{std::vector<Line>(table.labels.size()), class_labels_of(table)};
  for (size_t label = 0; label < table.labels.size(); ++label) {
    if (!calibration.is_class(label)) calibration.lines[label] = calibrate_label(table, rows, label);
  }
  for (const ClassLabels& classes : calibration.classes) calibrate_classes(table, rows, classes, calibration.lines);
  return calibration;
}

bool Calibration::is_class(size_t label) const {
  return std::ranges::any_of(classes,
                             [&](const ClassLabels& one) { return std::ranges::count(one.labels, label) > 0; });
}

std::vector<double> Calibration::probabilities_of(const std::vector<double>& logits) const {
  const auto on_line = [&](size_t label, double x) { return lines.at(label).slope * x + lines.at(label).intercept; };
  std::vector<double> probabilities(logits.size());
  for (size_t label = 0; label < logits.size(); ++label) probabilities[label] = sigmoid(on_line(label, logits[label]));
  for (const ClassLabels& target : classes) {
    std::vector<double> shares;
    shares.reserve(target.labels.size());
    for (const size_t label : target.labels)
      shares.push_back(joint ? on_line(label, log_sigmoid(logits[label])) : log_sigmoid(on_line(label, logits[label])));
    softmax(shares);
    for (size_t k = 0; k < shares.size(); ++k) probabilities[target.labels[k]] = shares[k];
  }
  return probabilities;
}

}  // namespace mri
