#pragma once

#include <torch/nn/module.h>

#include "mri/models/description.h"

namespace mri {

/// From a head's scores to a model's outputs. It adds what the covariates say, and turns each group's scores into
/// its logits. On scores of 0 it is thus a whole model of the covariates alone.
class OutputLayer : public torch::nn::Module {
 public:
  /// A model registers it under this name.
  static constexpr const char* module_name = "outputs";

  explicit OutputLayer(const ModelDescription& description);

  /// From [slots, ModelDescription::score_count()] and Batch::covariates, followed by any measurements.
  at::Tensor operator()(at::Tensor scores, const at::Tensor& covariates) const;

  /// Centres and scales each input as it is in the training exams' `covariates`.
  void set_scaling(const at::Tensor& covariates);
  /// [scores, inputs], on the scaled inputs.
  [[nodiscard]] const at::Tensor& covariate_weight() const { return weight_; }

 private:
  std::vector<OutputGroup> groups_;
  int64_t covariates_;
  std::vector<at::Tensor> offsets_;  // by group; undefined unless it shares a score
  at::Tensor mean_, scale_, weight_, bias_;
};

}  // namespace mri
