#include "train/src/statistics/calibration.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace mri {
namespace {

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Line calibrate_label(const Predictions& validation, size_t label) {
  std::vector<double> logits;
  std::vector<double> truths;
  for (size_t row = 0; row < validation.exams.size(); ++row) {
    if (std::isnan(validation.exams[row].labels[label])) continue;
    logits.push_back(validation.logits[row][label]);
    truths.push_back(validation.exams[row].labels[label]);
  }
  if (std::ranges::none_of(truths, is_positive) || std::ranges::none_of(truths, is_negative)) return {};
  // Platt's targets fall short of 0 and 1, which keeps the slope finite where the classes are separated.
  const double positives = std::accumulate(truths.begin(), truths.end(), 0.0);
  const double negatives = static_cast<double>(truths.size()) - positives;
  for (double& truth : truths) truth = std::lerp(1 / (negatives + 2), (positives + 1) / (positives + 2), truth);
  const std::optional<Line> line = fit_logistic(logits, truths);
  constexpr double least_slope = 1e-3;
  if (line && line->slope > least_slope) return *line;
  return {least_slope, logit_of(mean_of(truths)) - least_slope * mean_of(logits)};
}

}  // namespace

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

std::vector<Line> calibrate(const Predictions& validation) {
  std::vector<Line> lines(validation.labels.size());
  for (size_t label = 0; label < lines.size(); ++label) lines[label] = calibrate_label(validation, label);
  return lines;
}

std::vector<double> probabilities_of(const std::vector<double>& logits, const std::vector<Line>& lines,
                                     const std::vector<Target>& targets) {
  std::vector<double> probabilities(logits.size());
  for (size_t label = 0; label < logits.size(); ++label)
    probabilities[label] = sigmoid(lines.at(label).slope * logits[label] + lines.at(label).intercept);
  size_t first = 0;
  for (const Target& target : targets) {
    const std::span classes(probabilities.data() + first, target.classes.size());
    const double sum = std::accumulate(classes.begin(), classes.end(), 0.0);
    for (double& probability : classes) probability /= sum;
    first += std::max<size_t>(1, classes.size());
  }
  return probabilities;
}

}  // namespace mri
