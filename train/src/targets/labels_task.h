#pragma once

#include "train/src/targets/slice_loss.h"
#include "train/src/targets/task.h"

namespace mri {

/// Labels: each a yes or no, or classes, and any labels of slices. Its rows are the logits.
class Classification : public Task {
 public:
  Classification(const Dataset& dataset, const FitOptions& options, at::Device device);

  [[nodiscard]] ScoreNames names() const override;
  [[nodiscard]] at::Tensor loss(const Outputs& outputs, const Batch& batch) const override;
  [[nodiscard]] int64_t loss_terms(const Exam& exam) const override;
  [[nodiscard]] int64_t most_loss_terms() const override { return std::ssize(first_labels_); }
  [[nodiscard]] at::Tensor rows(const Outputs& outputs, const Batch& /*batch*/, bool /*training*/) const override {
    return outputs.logits;
  }
  [[nodiscard]] int64_t row_width() const override { return std::ssize(manifest_.labels); }
  [[nodiscard]] Scores scores(const at::Tensor& rows, const at::Tensor& labels, const ExamRows& on_host) const override;
  [[nodiscard]] std::map<std::string, std::string> metadata(const ExamRows& validation) const override;
  [[nodiscard]] std::string table(const ExamRows& validation, const ExamNotes& notes) const override;

 protected:
  /// [slots], for the outputs past the labels; undefined without any.
  [[nodiscard]] virtual at::Tensor further_loss(const Outputs& /*outputs*/, const Batch& /*batch*/) const { return {}; }
  /// A row may go on past the labels.
  [[nodiscard]] virtual Predictions predictions_of(const ExamRows& rows) const;
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

 private:
  [[nodiscard]] std::pair<float, float> training_mass(size_t label) const;

  const Manifest& manifest_;
  ThresholdOptions thresholds_;
  std::vector<size_t> first_labels_;  // of each target
  at::Tensor of_negatives_, of_positives_;
  SliceLoss slice_loss_;
};

}  // namespace mri
