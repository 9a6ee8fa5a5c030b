#pragma once

#include "models/internal/networks/output_layer.h"
#include "mri/models/model.h"

namespace mri {

/// A weighted sum of the scores of any models, which have finished learning.
class Blend : public Model {
 public:
  Blend(const ModelDescription& description, const BuildOptions& options);

  at::Tensor forward(const Batch& batch) override;
  /// The shared encoder is the first member's.
  Outputs outputs_sharing(const Batch& batch, std::any& shared) override;
  /// As forward(), from what each member gives.
  [[nodiscard]] at::Tensor combine(const std::vector<at::Tensor>& scores, const Batch& batch) const;

  std::vector<std::shared_ptr<Model>> members;
  at::Tensor weight;  ///< [members, scores]
  at::Tensor bias;    ///< [scores]

 private:
  std::shared_ptr<OutputLayer> output_layer_;
};

}  // namespace mri
