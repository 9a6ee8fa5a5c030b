#include "models/internal/layers/layers.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>

#include "models/src/cpu/fused.h"
#include "models/src/fusion/device_unit.h"

namespace mri {
namespace {

at::Tensor finish(at::Tensor values, const Activation& activation) {
  if (activation.residual.defined()) values = values + activation.residual;
  // Pooling commutes with ReLU, which then has a quarter of the values to pass over.
  if (activation.pool) {
    return at::max_pool2d(values, Activation::pool_kernel, Activation::pool_stride, activation.pool_padding).relu();
  }
  return activation.relu ? values.relu_() : values;
}

int64_t values_per_channel(const at::Tensor& input, const ConvShape& shape) {
  return input.size(0) * shape.output_side(input.size(2)) * shape.output_side(input.size(3));
}

}  // namespace

Conv::Conv(const ConvShape& conv_shape, bool with_bias, at::Generator& generator) : shape(conv_shape) {
  const double he_bound = std::sqrt(6.0 / static_cast<double>(shape.in * shape.kernel * shape.kernel));
  weight = register_parameter(
      "weight", at::empty({shape.out, shape.in, shape.kernel, shape.kernel}, at::kFloat, at::MemoryFormat::ChannelsLast)
                    .uniform_(-he_bound, he_bound, generator));
  if (with_bias) bias = register_parameter("bias", at::zeros({shape.out}));
}

BatchNorm::BatchNorm(int64_t channels, bool is_frozen)
    : frozen(is_frozen),
      weight(register_parameter("weight", at::ones({channels}))),
      bias(register_parameter("bias", at::zeros({channels}))),
      running_mean(register_buffer("running_mean", at::zeros({channels}))),
      running_var(register_buffer("running_var", at::ones({channels}))),
      num_batches_tracked(register_buffer("num_batches_tracked", at::zeros({}, at::kLong))) {}

Linear::Linear(int64_t in, int64_t out, at::Generator& generator, double gain) {
  const double bound = gain / std::sqrt(static_cast<double>(in));
  weight = register_parameter("weight", at::empty({out, in}).uniform_(-bound, bound, generator));
  bias = register_parameter("bias", at::zeros({out}));
}

at::Tensor Linear::operator()(const at::Tensor& input) const {
  return at::linear(input, weight.to(input.scalar_type()), bias.to(input.scalar_type()));
}

bool has_live_statistics(const torch::nn::Module& module) {
  return std::ranges::any_of(module.modules(/*include_self=*/false), [](const auto& part) {
    const auto* norm = dynamic_cast<const BatchNorm*>(part.get());
    return norm != nullptr && norm->is_live();
  });
}

int64_t slices_a_piece(const at::Tensor& slices) {
  constexpr int64_t pixels_a_thread = int64_t{4} * 224 * 224;
  return at::get_num_threads() * std::max<int64_t>(1, pixels_a_thread / (slices.size(2) * slices.size(3)));
}

Builder::Module& Builder::group(Module& parent, const std::string& name) {
  return *parent.register_module(name, std::make_shared<Module>());
}

Unit Builder::biased(Module& parent, const std::string& name, const ConvShape& shape) const {
  return {parent.register_module(name, std::make_shared<Conv>(shape, true, generator))};
}

Unit Builder::normalised(Module& parent, const std::string& conv, const std::string& norm,
                         const ConvShape& shape) const {
  return {parent.register_module(conv, std::make_shared<Conv>(shape, false, generator)),
          parent.register_module(norm, std::make_shared<BatchNorm>(shape.out, freeze_norm))};
}

at::Tensor Unit::operator()(const at::Tensor& input, const Activation& activation) const {
  const ConvShape& shape = conv->shape;
  at::Tensor weight = conv->weight;
  at::Tensor bias = conv->bias;
  // Three equal channels through three kernels are one channel through their sum.
  if (input.size(1) == 1 && shape.in > 1) weight = weight.sum(1, /*keepdim=*/true);

  // A single value has no variance to normalise by.
  const bool live = norm && norm->is_live() && values_per_channel(input, shape) > 1;
  if (live) {
    norm->num_batches_tracked.add_(1);
  } else if (norm) {
    const at::Tensor gain = norm->weight * (norm->running_var + BatchNorm::epsilon).rsqrt();
    weight = weight * gain.view({-1, 1, 1, 1});
    bias = norm->bias - norm->running_mean * gain;
  }
  weight = weight.to(input.scalar_type());

  const Fusion& fusion = current_fusion();
  const bool fuses = activation.pool ? fusion.pooling : fusion.layers;
  if (fuses && !live && can_fuse_on_device(fusion, input, shape))
    return fused_on_device(fusion, input, weight, bias, shape, activation);
  if (fuses && cpu::can_fuse(input, shape)) {
    // Max pooling and ReLU leave most gradients exactly zero, unless live statistics spread them out again.
    const at::Tensor convolved = cpu::convolve(input, weight, shape, /*maybe_sparse=*/!live);
    return live ? cpu::normalise_and_activate(convolved, *norm, activation)
                : cpu::shift_and_activate(convolved, bias, activation);
  }
  if (!live)
    return finish(at::conv2d(input, weight, bias.to(input.scalar_type()), shape.stride, shape.padding), activation);
  return finish(at::batch_norm(at::conv2d(input, weight, {}, shape.stride, shape.padding), norm->weight, norm->bias,
                               norm->running_mean, norm->running_var, /*training=*/true, BatchNorm::momentum,
                               BatchNorm::epsilon, /*cudnn_enabled=*/true),
                activation);
}

}  // namespace mri
