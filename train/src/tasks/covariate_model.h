#pragma once

#include "models/internal/networks/output_layer.h"
#include "train/src/tasks/task.h"

namespace mri {

/// What the covariates alone say of a model's targets: its OutputLayer, fitted to the training exams by the model's
/// own loss and a ridge penalty. It is what the scans must beat, and where a model with covariates starts. If the
/// description has measurements, it sees those of the given masks too.
class CovariateModel {
 public:
  /// `dataset` has one fold's splits, and must outlive this.
  CovariateModel(const Dataset& dataset, const FitOptions& options, const ModelDescription& description);

  /// As Task::rows().
  [[nodiscard]] ExamRows rows(Split split) const;
  /// Gives the model this layer in place of its own.
  void start(Model& model) const;

 private:
  [[nodiscard]] Batch batch_of(Split split) const;
  [[nodiscard]] at::Tensor logits_of(const Batch& batch) const;

  const Dataset& dataset_;
  const Manifest& manifest_;
  int64_t measured_series_;
  int64_t scores_;
  OutputLayer layer_;
};

}  // namespace mri
