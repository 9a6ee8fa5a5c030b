#pragma once

#include <torch/nn/module.h>

#include <memory>

#include "mri/batching/batch.h"
#include "mri/models/model_options.h"

namespace mri {

/// A 2D network from slices [n, 1, size, size] to feature maps [n, width, h, w], in the precision of its input.
class Encoder : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const at::Tensor& slices) = 0;
  [[nodiscard]] virtual int64_t width() const = 0;
  /// The smallest slice that it takes, in pixels a side.
  [[nodiscard]] virtual int smallest_size() const { return 1; }
};

/// One encoder for all slices, pooling within and over slices, and a linear head on the series side by side.
class Classifier : public torch::nn::Module {
 public:
  /// The first weights depend on `seed` alone.
  Classifier(const ModelOptions& options, int64_t series, int64_t labels, uint64_t seed);

  /// [slots, labels] logits in float32. In evaluation, a row depends on its own exam alone.
  at::Tensor forward(const Batch& batch);

  [[nodiscard]] Encoder& encoder() const { return *encoder_; }

 private:
  at::Tensor encode(const at::Tensor& slices);

  ModelOptions options_;
  std::shared_ptr<Encoder> encoder_;
  at::Tensor head_weight_;
  at::Tensor head_bias_;
};

}  // namespace mri
