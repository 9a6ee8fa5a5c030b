#include "train/src/targets/labels_task.h"

#include <ATen/ATen.h>

#include "mri/train/auc.h"
#include "train/internal/statistics/predictions.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/scored_table.h"
#include "train/src/targets/calibration_metadata.h"

namespace mri {

Classification::Classification(const Dataset& dataset, const FitOptions& options, at::Device device)
    : manifest_(dataset.manifest),
      thresholds_(options.thresholds),
      slice_loss_(dataset, options.learning.balance_classes, device) {
  const bool balance = options.learning.balance_classes;
  std::vector<float> of_negatives;
  std::vector<float> of_positives;
  for (const Target& target : manifest_.targets) {
    first_labels_.push_back(of_positives.size());
    const auto classes = static_cast<float>(std::max<size_t>(2, target.classes.size()));
    for (size_t own = 0; own < std::max<size_t>(1, target.classes.size()); ++own) {
      const auto [negatives, positives] = training_mass(of_positives.size());
      // The mean weight stays 1. A class's logit is its log-odds, so its positive term alone is the cross-entropy.
      const float each = (negatives + positives) / classes;
      of_positives.push_back(balance && positives > 0 ? each / positives : 1);
      of_negatives.push_back(!target.classes.empty() ? 0 : balance ? each / negatives : 1);
    }
  }
  of_negatives_ = at::tensor(of_negatives).to(device);
  of_positives_ = at::tensor(of_positives).to(device);
}

ScoreNames Classification::names() const {
  return {std::vector<std::string>(manifest_.labels.size(), "AUC"), manifest_.labels};
}

at::Tensor Classification::loss(const Outputs& outputs, const Batch& batch) const {
  at::Tensor by_exam;
  const auto add = [&](const at::Tensor& more) { by_exam = by_exam.defined() ? by_exam + more : more; };
  if (const int64_t labels = std::ssize(manifest_.labels); labels > 0)
    add(cross_entropy(outputs.logits.narrow(1, 0, labels), batch.labels, of_negatives_, of_positives_).sum(1));
  if (const at::Tensor more = further_loss(outputs, batch); more.defined()) add(more);
  if (outputs.slice_logits.defined()) add(slice_loss_(outputs.slice_logits, batch));
  return (by_exam * batch.weights).sum();
}

int64_t Classification::loss_terms(const Exam& exam) const {
  return std::ranges::count_if(first_labels_, [&](size_t label) { return !std::isnan(exam.labels[label]); });
}

Scores Classification::scores(const at::Tensor& rows, const at::Tensor& labels, const ExamRows& /*on_host*/) const {
  AucMeter meter(rows.size(0), rows.size(1), rows.device());
  meter.add(rows, labels);
  return meter.value();
}

std::map<std::string, std::string> Classification::metadata(const ExamRows& validation) const {
  const Predictions predictions = predictions_of(validation);
  const std::vector<int> all = every_row(predictions);
  return format_calibration({calibrate(predictions, all), thresholds_on(predictions, predictions.probabilities, all)});
}

std::string Classification::table(const ExamRows& validation, const ExamNotes& notes) const {
  Predictions predictions = predictions_of(validation);
  predictions.notes = notes;
  if (!predictions.labels.empty() && rows_by_fold(predictions).size() == 1) {
    for (const Exam& exam : predictions.exams) {
      std::vector<std::string>& caveats = predictions.notes[exam.id].caveats;
      if (std::ranges::count(caveats, caveat::fitted_calibration) == 0)
        caveats.emplace_back(caveat::fitted_calibration);
    }
  }
  return format_table(predictions);
}

// Soft labels count in part on both sides.
std::pair<float, float> Classification::training_mass(size_t label) const {
  std::pair<float, float> mass;
  for (const Exam& exam : manifest_.exams) {
    if (exam.split != Split::train || std::isnan(exam.labels[label])) continue;
    mass = {mass.first + (1 - exam.labels[label]), mass.second + exam.labels[label]};
  }
  return mass;
}

Predictions Classification::predictions_of(const ExamRows& rows) const {
  Predictions predictions{.labels = manifest_.labels, .groups = manifest_.groups, .targets = manifest_.targets};
  for (const auto& [exam, row] : rows) {
    predictions.exams.push_back(manifest_.exams[exam]);
    predictions.exams.back().fold = manifest_.exams[exam].fold.value_or(0);
    predictions.logits.emplace_back(row.begin(), row.begin() + std::ssize(manifest_.labels));
  }
  predictions.probabilities = calibrated_outside_folds(predictions);
  set_rules(predictions, thresholds_);
  return predictions;
}

}  // namespace mri
