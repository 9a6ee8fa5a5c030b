#include "train/src/statistics/calibration.h"

#include <algorithm>
#include <numeric>

#include "train/src/statistics/softmax_fit.h"

namespace mri {
namespace {

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Another tool's table may hold infinite logits.
double finite(double logit) { return std::isinf(logit) ? std::copysign(100, logit) : logit; }

double log_sigmoid(double logit) { return std::min(finite(logit), 0.0) - std::log1p(std::exp(-std::abs(logit))); }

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

// One slope serves all classes. A slope for each would turn down just those that these exams happen to rank wrongly.
std::vector<Line> fit_lines(const Predictions& table, const std::vector<int>& rows, const TargetLabels& target) {
  const bool binary = target.size() == 1;
  const size_t classes = binary ? 2 : target.size();
  std::vector<double> scores, truths;
  for (const int row : rows) {
    const std::vector<float>& labels = table.exams[row].labels;
    if (std::isnan(labels[target[0]])) continue;
    if (binary) {
      scores.push_back(log_sigmoid(-table.logits[row][target[0]]));
      truths.push_back(1.0 - labels[target[0]]);
    }
    for (const size_t label : target) {
      scores.push_back(log_sigmoid(table.logits[row][label]));
      truths.push_back(labels[label]);
    }
  }
  std::vector<bool> occurs(classes);
  for (size_t place = 0; place < truths.size(); ++place) {
    if (truths[place] > 0.5) occurs[place % classes] = true;
  }
  std::vector<Line> lines(target.size());
  if (std::ranges::count(occurs, true) < 2) return lines;
  const auto [slope, intercepts] = fit_shrunk_softmax(scores, truths, static_cast<int>(classes));
  for (size_t k = 0; k < lines.size(); ++k) lines[k] = {slope, intercepts[binary ? 1 : k] - intercepts[0]};
  return lines;
}

void apply_lines(const std::vector<Line>& lines, const TargetLabels& target, const std::vector<double>& logits,
                 std::vector<double>& probabilities) {
  if (target.size() == 1) {
    probabilities[target[0]] = sigmoid(lines[0].slope * logits[target[0]] + lines[0].intercept);
    return;
  }
  std::vector<double> shares(target.size());
  for (size_t k = 0; k < shares.size(); ++k)
    shares[k] = lines[k].slope * log_sigmoid(logits[target[k]]) + lines[k].intercept;
  softmax(shares);
  for (size_t k = 0; k < shares.size(); ++k) probabilities[target[k]] = shares[k];
}

Calibration calibrate(const Predictions& table, const std::vector<int>& rows) {
  Calibration calibration{std::vector<Line>(table.labels.size()), class_labels_of(table)};
  for (const TargetLabels& target : labels_by_target(table)) {
    const std::vector<Line> lines = fit_lines(table, rows, target);
    for (size_t k = 0; k < target.size(); ++k) calibration.lines[target[k]] = lines[k];
  }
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
