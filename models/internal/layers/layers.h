#pragma once

#include <ATen/core/Generator.h>
#include <torch/nn/module.h>

#include <memory>
#include <optional>

#include "mri/batching/input_scaling.h"
#include "mri/models/encoders.h"
#include "mri/models/linear.h"

namespace mri {

// Parameters stay in float32 and are cast to the input's precision where they are used, so no autocast state exists
// that could go stale or that a CUDA graph could capture wrongly.

struct ConvShape {
  int64_t in, out, kernel, stride, padding;

  [[nodiscard]] int64_t output_side(int64_t side) const { return (side + 2 * padding - kernel) / stride + 1; }
};

struct Conv : torch::nn::Module {
  Conv(const ConvShape& conv_shape, bool with_bias, at::Generator& generator);

  ConvShape shape;
  at::Tensor weight;
  at::Tensor bias;
};

struct BatchNorm : torch::nn::Module {
  static constexpr double epsilon = 1e-5;
  static constexpr double momentum = 0.1;

  BatchNorm(int64_t channels, bool is_frozen);
  [[nodiscard]] bool is_live() const { return is_training() && !frozen; }

  bool frozen;
  at::Tensor weight, bias, running_mean, running_var, num_batches_tracked;
};

/// Over the last dimension.
struct LayerNorm : torch::nn::Module {
  explicit LayerNorm(int64_t width);
  at::Tensor operator()(const at::Tensor& input) const;

  at::Tensor weight, bias;
};

/// What follows a convolution and its bias or normalisation, in this order.
struct Activation {
  static constexpr int64_t pool_kernel = 3;
  static constexpr int64_t pool_stride = 2;

  at::Tensor residual = {};  ///< added, if defined; not together with `pool`
  bool relu = true;
  bool pool = false;  ///< a max pool, only together with `relu`
  int64_t pool_padding = 0;

  static int64_t pooled_side(int64_t side, int64_t padding) {
    return (side + 2 * padding - pool_kernel) / pool_stride + 1;
  }
  /// `residual`, as an autograd function takes a tensor that may be absent.
  [[nodiscard]] std::optional<at::Tensor> shortcut() const {
    return residual.defined() ? std::optional(residual) : std::nullopt;
  }
};

/// A convolution with either its own bias or a BatchNorm, and then an Activation.
struct Unit {
  std::shared_ptr<Conv> conv;
  std::shared_ptr<BatchNorm> norm = {};

  /// By the fastest way that current_fusion() allows.
  at::Tensor operator()(const at::Tensor& input, const Activation& activation = {}) const;
};

/// Batch::slices with another scaling.
at::Tensor rescaled(const at::Tensor& slices, const InputScaling& scaling);

/// Whether a slice's result depends on the others in its batch, through one of our BatchNorms.
bool has_live_statistics(const torch::nn::Module& module);

/// How many of these slices a CPU should take at a time, so that each layer finds the last one's output in the cache.
int64_t slices_a_piece(const at::Tensor& slices);

/// Registers layers under a parent, with the settings that a whole network shares.
struct Builder : Initialisation {
  using Module = torch::nn::Module;

  Builder(at::Generator& source, bool frozen) : Initialisation{source, frozen} {}
  Builder(const Initialisation& start) : Initialisation(start) {}  // NOLINT(google-explicit-constructor)

  static Module& group(Module& parent, const std::string& name);
  static std::shared_ptr<LayerNorm> layer_norm(Module& parent, const std::string& name, int64_t width);
  Unit biased(Module& parent, const std::string& name, const ConvShape& shape) const;
  Unit normalised(Module& parent, const std::string& conv, const std::string& norm, const ConvShape& shape) const;
};

}  // namespace mri
