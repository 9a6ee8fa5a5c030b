#pragma once

#include <torch/nn/module.h>

#include "mri/batching/batch.h"

namespace mri {

/// All that a model gives for a batch. Rows of slices are those of without_blanks(batch).
struct Outputs {
  at::Tensor logits;             ///< as Model::forward()
  at::Tensor slice_logits = {};  ///< [slices, slice labels]; undefined without any
};

/// A network from batches to float32 logits. In evaluation, an exam's logits depend on that exam alone.
class Model : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const Batch& batch) = 0;
  virtual Outputs outputs(const Batch& batch) { return {forward(batch)}; }
};

}  // namespace mri
