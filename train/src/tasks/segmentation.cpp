#include "train/src/tasks/segmentation.h"

#include <ATen/ATen.h>

#include "models/internal/layers/pooling.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/tasks/components.h"

namespace mri {
namespace {

class Segmentation : public Task {
 public:
  Segmentation(const Dataset& dataset, int min_component)
      : dataset_(dataset), classes_(std::ssize(dataset.mask_values)), min_component_(min_component) {}

  [[nodiscard]] ScoreNames names() const override {
    return {std::vector<std::string>(classes_, "Dice"), class_names(dataset_)};
  }

  // For each exam: the mean cross-entropy of its pixels, plus 1 minus its mean soft Dice.
  [[nodiscard]] at::Tensor loss(const Outputs& outputs, const Batch& padded) const override {
    const at::Tensor& logits = outputs.logits;
    const Batch batch = without_blanks(padded);
    const auto by_exam = [&](const at::Tensor& pixels) {
      return sum_by_stack(pixels.sum(2), batch.owners, batch.depths);
    };
    const at::Tensor numbers = at::arange(classes_ + 1, batch.masks.options()).unsqueeze(1);
    const at::Tensor truth = (batch.masks.flatten(1).unsqueeze(1) == numbers).to(at::kFloat);
    const at::Tensor log_shares = logits.flatten(2).log_softmax(1);
    const at::Tensor shares = log_shares.exp();
    const at::Tensor entropy = -by_exam(log_shares * truth).sum(1) / (batch.depths.clamp_min(1) * truth.size(2));
    // The ones give a class that is rightly absent a Dice of 1.
    const at::Tensor dice = (2 * by_exam(shares * truth) + 1) / (by_exam(shares) + by_exam(truth) + 1);
    return ((entropy + 1 - dice.slice(1, 1).mean(1)) * batch.weights).sum();
  }

  [[nodiscard]] int64_t loss_terms(const Exam& /*exam*/) const override { return 1; }
  [[nodiscard]] int64_t most_loss_terms() const override { return 1; }

  [[nodiscard]] at::Tensor rows(const at::Tensor& logits, const Batch& padded, bool training) const override {
    const Batch batch = without_blanks(padded);
    return count_overlap(choose_classes(logits, batch.owners, training ? 0 : min_component_), batch, classes_);
  }

  [[nodiscard]] int64_t row_width() const override { return 2 * classes_; }

  [[nodiscard]] Scores scores(const at::Tensor& rows, const at::Tensor& /*labels*/,
                              const ExamRows& /*on_host*/) const override {
    const at::Tensor means = (2 * rows.slice(1, 0, classes_) / rows.slice(1, classes_)).nanmean(0).cpu();
    Scores result(classes_);
    for (int64_t number = 0; number < classes_; ++number) {
      if (const double mean = means.const_data_ptr<double>()[number]; !std::isnan(mean)) result[number] = mean;
    }
    return result;
  }

  [[nodiscard]] std::string table(const ExamRows& validation, const ExamNotes& notes) const override {
    Segmentations results = segmentations_of(dataset_, validation);
    results.notes = notes;
    return format_table(results);
  }

 private:
  const Dataset& dataset_;
  int64_t classes_;
  int min_component_;
};

}  // namespace

std::unique_ptr<Task> make_segmentation(const Dataset& dataset, int min_component) {
  return std::make_unique<Segmentation>(dataset, min_component);
}

std::vector<std::string> class_names(const Dataset& dataset) {
  std::vector<std::string> names(dataset.mask_values.size());
  std::ranges::transform(dataset.mask_values, names.begin(), [](int value) { return std::to_string(value); });
  for (size_t index = 0; index < dataset.mask_names.size(); ++index) {
    if (!dataset.mask_names[index].empty()) names[index] = dataset.mask_names[index];
  }
  return names;
}

at::Tensor choose_classes(const at::Tensor& logits, const at::Tensor& owners, int min_component) {
  const at::Tensor classes = std::get<1>(logits.max(1));
  return min_component > 1 ? remove_small_components(classes, owners, min_component) : classes;
}

at::Tensor count_overlap(const at::Tensor& predicted, const Batch& batch, int64_t classes) {
  const at::Tensor ours = predicted.flatten(1).to(at::kByte);
  const at::Tensor truth = batch.masks.flatten(1);
  const at::Tensor numbers = at::arange(1, classes + 1, truth.options()).unsqueeze(1);
  const auto count = [&](const at::Tensor& mask) {
    return (mask.unsqueeze(1) == numbers).to(at::kFloat).sum(2).to(at::kDouble);
  };
  return sum_by_stack(at::cat({count(ours * (ours == truth)), count(ours) + count(truth)}, 1), batch.owners,
                      batch.depths);
}

Segmentations segmentations_of(const Dataset& dataset, const ExamRows& overlaps) {
  Segmentations result{class_names(dataset)};
  const size_t classes = result.classes.size();
  for (const auto& [exam, row] : overlaps) {
    result.exams.push_back(dataset.manifest.exams[exam]);
    result.exams.back().fold = result.exams.back().fold.value_or(0);
    auto& dice = result.dice.emplace_back(classes);
    for (size_t number = 0; number < classes && dataset.masks[exam].depth > 0; ++number) {
      if (row[classes + number] > 0) dice[number] = 2 * row[number] / row[classes + number];
    }
  }
  return result;
}

}  // namespace mri
