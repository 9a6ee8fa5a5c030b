#pragma once

#include <ATen/core/Generator.h>
#include <torch/nn/module.h>

namespace mri {

/// A linear layer whose first weights depend on `generator` alone.
struct Linear : torch::nn::Module {
  /// `gain` scales the first weights.
  Linear(int64_t in, int64_t out, at::Generator& generator, double gain = 1);
  at::Tensor operator()(const at::Tensor& input) const;

  at::Tensor weight, bias;
};

}  // namespace mri
