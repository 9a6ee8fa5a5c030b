#pragma once

#include <memory>

#include "mri/models/model.h"
#include "mri/train/options.h"
#include "mri/train/score.h"
#include "train/src/tasks/pass_figures.h"

namespace mri {

/// All that differs between classification and segmentation, for one data set and device.
class Task {
 public:
  virtual ~Task() = default;

  [[nodiscard]] virtual ScoreNames names() const = 0;

  /// Summed over the batch's exams.
  [[nodiscard]] virtual at::Tensor loss(const at::Tensor& logits, const Batch& batch) const = 0;
  /// How many terms an exam adds to the mean loss, and the most that any can.
  [[nodiscard]] virtual int64_t loss_terms(const Exam& exam) const = 0;
  [[nodiscard]] virtual int64_t most_loss_terms() const = 0;

  /// [slots, row_width()] on the device: all that scores and tables need to know of each exam.
  [[nodiscard]] virtual at::Tensor rows(const at::Tensor& logits, const Batch& batch, bool training) const = 0;
  [[nodiscard]] virtual int64_t row_width() const = 0;
  /// From all rows of a pass and their exams' labels, on the device, in one read-back.
  [[nodiscard]] virtual Scores scores(const at::Tensor& rows, const at::Tensor& labels) const = 0;

  /// What a weight file records of its validation.
  [[nodiscard]] virtual std::map<std::string, std::string> metadata(const ExamRows& /*validation*/) const { return {}; }
  /// predictions.csv, from the validation of one fold or of all.
  [[nodiscard]] virtual std::string table(const ExamRows& validation, const ExamNotes& notes) const = 0;
};

/// `dataset` must outlive the task.
std::unique_ptr<Task> make_task(const Dataset& dataset, const FitOptions& options, at::Device device);

/// Gives `options` the labels, classes and series that the data turned out to have.
void declare_data(const Dataset& dataset, FitOptions& options);

/// With random weights, for options whose data is declared.
std::shared_ptr<Model> make_model(const FitOptions& options);

}  // namespace mri
