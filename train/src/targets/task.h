#pragma once

#include <memory>

#include "mri/models/description.h"
#include "mri/models/model.h"
#include "mri/train/options.h"
#include "mri/train/score.h"
#include "train/src/targets/pass_figures.h"

namespace mri {

/// All that training needs to know of what is learned, for one data set and device.
class Task {
 public:
  virtual ~Task() = default;

  [[nodiscard]] virtual ScoreNames names() const = 0;

  /// Summed over the batch's exams.
  [[nodiscard]] virtual at::Tensor loss(const Outputs& outputs, const Batch& batch) const = 0;
  /// How many terms an exam adds to the mean loss, and the most that any can.
  [[nodiscard]] virtual int64_t loss_terms(const Exam& exam) const = 0;
  [[nodiscard]] virtual int64_t most_loss_terms() const = 0;

  /// [slots, row_width()] on the device: all that scores and tables need to know of each exam.
  [[nodiscard]] virtual at::Tensor rows(const Outputs& outputs, const Batch& batch, bool training) const = 0;
  [[nodiscard]] virtual int64_t row_width() const = 0;
  /// From all rows of a pass and their exams' labels, on the device, in at most one read-back. `on_host` is the same
  /// rows.
  [[nodiscard]] virtual Scores scores(const at::Tensor& rows, const at::Tensor& labels,
                                      const ExamRows& on_host) const = 0;
  /// The scores, turned so that higher is better and all have a like scale.
  [[nodiscard]] virtual Scores to_maximise(Scores scores) const { return scores; }

  /// What a weight file records of its validation.
  [[nodiscard]] virtual std::map<std::string, std::string> metadata(const ExamRows& /*validation*/) const { return {}; }
  /// Why some cells of table() are empty.
  [[nodiscard]] virtual std::vector<std::string> explain_empty_cells(const ExamRows& /*validation*/) const {
    return {};
  }
  /// predictions.csv, from the validation of one fold or of all.
  [[nodiscard]] virtual std::string table(const ExamRows& validation, const ExamNotes& notes) const = 0;
};

/// `dataset` must outlive the task.
std::unique_ptr<Task> make_task(const Dataset& dataset, const FitOptions& options, at::Device device);

/// Likewise, without any masks.
std::unique_ptr<Task> make_task_of_exams(const Dataset& dataset, const FitOptions& options, at::Device device);

/// The mean of Task::to_maximise() for these rows, on the host. Nothing if no metric is defined.
std::optional<double> mean_metric(const Task& task, const Manifest& manifest, const ExamRows& rows);

/// Gives the options the labels, classes, covariates and series that the data turned out to have, and a U-Net the
/// levels that they leave open.
void declare_data(const Dataset& dataset, FitOptions& options);

/// With today's sizes, for options whose data is declared.
ModelDescription describe_model(const FitOptions& options, const std::vector<std::string>& slice_labels);

}  // namespace mri
