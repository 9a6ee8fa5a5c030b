#pragma once

#include "device/internal/memory.h"
#include "models/internal/networks/output_layer.h"
#include "train/src/targets/task.h"

namespace mri {

/// What the covariates alone say of a model's targets: its OutputLayer, fitted to the training exams by the model's
/// own loss and a ridge penalty. It is what the scans must beat, and where a model with covariates starts. If the
/// description has measurements, it sees those of the given masks too.
class CovariateModel {
 public:
  /// `dataset` has one fold's splits, and must outlive this.
  CovariateModel(const Dataset& dataset, const FitOptions& options, const ModelDescription& description);

  /// As Task::rows(), with any `scores` of those exams beside the covariates.
  [[nodiscard]] ExamRows rows(Split split, const at::Tensor& scores = {}) const;
  /// [training exams, scores]: which way and how far the loss wants each score to move. NaN where nothing is known.
  [[nodiscard]] at::Tensor residuals() const;
  /// Fits the layer again beside `held_out` scores of that shape, and returns the slope and the shift that they get.
  std::pair<at::Tensor, at::Tensor> weigh(const at::Tensor& held_out);
  /// Its tensors, by the names that they have in a model.
  [[nodiscard]] NamedTensors weights() const;
  /// Gives the model this layer in place of its own.
  void start(Model& model) const;
  /// mean_metric() of the training exams that have `held_out` scores, as weigh() takes them.
  [[nodiscard]] std::optional<double> metric_of(const at::Tensor& held_out);

 private:
  /// Minimises the loss on `batch` over the layer and `more`, which `scores` depend on.
  void fit(const Batch& batch, std::vector<at::Tensor> more, const std::function<at::Tensor()>& scores);
  [[nodiscard]] Batch batch_of(Split split) const;

  const Dataset& dataset_;
  const Manifest& manifest_;
  int64_t measured_series_;
  int64_t scores_;
  OutputLayer layer_;
  std::unique_ptr<Task> task_;
};

}  // namespace mri
