#pragma once

#include <torch/nn/module.h>

#include "mri/batching/batch.h"

namespace mri {

/// A network from batches to float32 logits. In evaluation, an exam's logits depend on that exam alone.
class Model : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const Batch& batch) = 0;
};

}  // namespace mri
