#include "train/src/targets/joint_task.h"

#include <ATen/ATen.h>

namespace mri {
namespace {

template <class Item>
std::vector<Item> one_after_another(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Joint : public Task {
 public:
  Joint(std::unique_ptr<Task> exams, std::unique_ptr<Task> masks)
      : exams_(std::move(exams)), masks_(std::move(masks)) {}

  [[nodiscard]] ScoreNames names() const override {
    const ScoreNames first = exams_->names(), second = masks_->names();
    return {one_after_another(first.metrics, second.metrics), one_after_another(first.labels, second.labels)};
  }
  [[nodiscard]] at::Tensor loss(const Outputs& outputs, const Batch& batch) const override {
    return exams_->loss(outputs, batch) + masks_->loss(outputs, batch) + (outputs.penalty * batch.weights).sum();
  }
  [[nodiscard]] int64_t loss_terms(const Exam& exam) const override {
    return exams_->loss_terms(exam) + masks_->loss_terms(exam);
  }
  [[nodiscard]] int64_t most_loss_terms() const override {
    return exams_->most_loss_terms() + masks_->most_loss_terms();
  }

  [[nodiscard]] at::Tensor rows(const Outputs& outputs, const Batch& batch, bool training) const override {
    return at::cat({exams_->rows(outputs, batch, training).to(at::kDouble), masks_->rows(outputs, batch, training)}, 1);
  }
  [[nodiscard]] int64_t row_width() const override { return exams_->row_width() + masks_->row_width(); }
  [[nodiscard]] Scores scores(const at::Tensor& rows, const at::Tensor& labels,
                              const ExamRows& on_host) const override {
    const int64_t width = exams_->row_width();
    ExamRows of_masks;
    for (const auto& [exam, row] : on_host) of_masks[exam].assign(row.begin() + width, row.end());
    return one_after_another(exams_->scores(rows.slice(1, 0, width), labels, on_host),
                             masks_->scores(rows.slice(1, width), labels, of_masks));
  }
  [[nodiscard]] Scores to_maximise(Scores scores) const override { return exams_->to_maximise(std::move(scores)); }

  [[nodiscard]] std::map<std::string, std::string> metadata(const ExamRows& validation) const override {
    auto all = exams_->metadata(validation);
    all.merge(masks_->metadata(validation));
    return all;
  }
  [[nodiscard]] std::vector<std::string> explain_empty_cells(const ExamRows& validation) const override {
    return exams_->explain_empty_cells(validation);
  }
  [[nodiscard]] std::string table(const ExamRows& validation, const ExamNotes& notes) const override {
    return exams_->table(validation, notes);
  }

 private:
  std::unique_ptr<Task> exams_, masks_;
};

}  // namespace

std::unique_ptr<Task> join_tasks(std::unique_ptr<Task> exams, std::unique_ptr<Task> masks) {
  return std::make_unique<Joint>(std::move(exams), std::move(masks));
}

}  // namespace mri
