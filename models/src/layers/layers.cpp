#include "models/internal/layers/layers.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>

namespace mri {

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

LayerNorm::LayerNorm(int64_t width)
    : weight(register_parameter("weight", at::ones({width}))), bias(register_parameter("bias", at::zeros({width}))) {}

at::Tensor LayerNorm::operator()(const at::Tensor& input) const {
  return at::layer_norm(input, weight.sizes(), weight.to(input.scalar_type()), bias.to(input.scalar_type()), 1e-6);
}

at::Tensor rescaled(const at::Tensor& slices, const InputScaling& scaling) {
  if (scaling == batch_scaling) return slices;
  return slices * (batch_scaling.deviation / scaling.deviation) +
         (batch_scaling.mean - scaling.mean) / scaling.deviation;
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

std::shared_ptr<LayerNorm> Builder::layer_norm(Module& parent, const std::string& name, int64_t width) {
  return parent.register_module(name, std::make_shared<LayerNorm>(width));
}

Unit Builder::biased(Module& parent, const std::string& name, const ConvShape& shape) const {
  return {parent.register_module(name, std::make_shared<Conv>(shape, true, generator))};
}

Unit Builder::normalised(Module& parent, const std::string& conv, const std::string& norm,
                         const ConvShape& shape) const {
  return {parent.register_module(conv, std::make_shared<Conv>(shape, false, generator)),
          parent.register_module(norm, std::make_shared<BatchNorm>(shape.out, freeze_norm))};
}

}  // namespace mri
