#pragma once

#include "models/internal/layers/layers.h"

namespace mri {

/// A convolution, then each stack normalised by its own statistics, then any residual and a ReLU. It is the same in
/// training and in evaluation, and no stack has a say in another.
class StackUnit {
 public:
  /// Registers "conv" and "norm".
  StackUnit(torch::nn::Module& parent, const ConvShape& shape, at::Generator& generator);

  /// The slices of one stack are together in `owners`.
  at::Tensor operator()(const at::Tensor& input, const at::Tensor& owners, const at::Tensor& residual) const;

 private:
  std::shared_ptr<Conv> conv_;
  std::shared_ptr<BatchNorm> norm_;  // of which only the scale and the shift are registered
};

}  // namespace mri
