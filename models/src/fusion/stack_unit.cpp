#include "models/internal/fusion/stack_unit.h"

#include <ATen/ATen.h>

#include "models/internal/fusion/fusion.h"
#include "models/src/cpu/fused.h"

namespace mri {
namespace {

// A CPU may look at the owners, and give each stack to BatchNorm's kernel as a batch of its own.
at::Tensor normalise_one_by_one(const at::Tensor& maps, const at::Tensor& owners, const BatchNorm& norm,
                                const at::Tensor& residual) {
  const at::Tensor counts =
      std::get<2>(at::unique_consecutive(owners, /*return_inverse=*/false, /*return_counts=*/true));
  if (counts.numel() == 1) return cpu::normalise_and_activate(maps, norm, {.residual = residual});
  const at::IntArrayRef depths(counts.const_data_ptr<int64_t>(), counts.numel());
  std::vector<at::Tensor> stacks = maps.split_with_sizes(depths);
  const std::vector<at::Tensor> residuals =
      residual.defined() ? residual.split_with_sizes(depths) : std::vector<at::Tensor>(stacks.size());
  for (size_t stack = 0; stack < stacks.size(); ++stack)
    stacks[stack] = cpu::normalise_and_activate(stacks[stack], norm, {.residual = residuals[stack]});
  return at::cat(stacks).contiguous(cpu::channels_last);
}

// With shapes that do not depend on the owners.
at::Tensor normalise_together(const at::Tensor& maps, const at::Tensor& owners, const BatchNorm& norm) {
  const at::Tensor runs = at::constant_pad_nd((owners.diff() != 0).cumsum(0), {1, 0});
  const auto sum_of_run = [&](const at::Tensor& values) {
    return at::zeros_like(values).index_add(0, runs, values).index_select(0, runs);
  };
  const at::Tensor pixels = maps.permute({0, 2, 3, 1}).to(at::kFloat);
  const auto [variances, means] = at::var_mean(pixels, {1, 2}, /*correction=*/0);
  const at::Tensor depths = sum_of_run(at::ones_like(means));
  const at::Tensor mean = sum_of_run(means) / depths;
  const at::Tensor gain =
      norm.weight * (sum_of_run(variances + (means - mean).square()) / depths + BatchNorm::epsilon).rsqrt();
  const auto over_pixels = [](const at::Tensor& values) { return values.unsqueeze(1).unsqueeze(1); };
  return at::addcmul(over_pixels(norm.bias - mean * gain), pixels, over_pixels(gain))
      .to(maps.scalar_type())
      .permute({0, 3, 1, 2});
}

}  // namespace

StackUnit::StackUnit(torch::nn::Module& parent, const ConvShape& shape, at::Generator& generator)
    : conv_(parent.register_module("conv", std::make_shared<Conv>(shape, false, generator))),
      norm_(std::make_shared<BatchNorm>(shape.out, false)) {
  torch::nn::Module& own = Builder::group(parent, "norm");
  own.register_parameter("weight", norm_->weight);
  own.register_parameter("bias", norm_->bias);
}

at::Tensor StackUnit::operator()(const at::Tensor& input, const at::Tensor& owners, const at::Tensor& residual) const {
  const ConvShape& shape = conv_->shape;
  const at::Tensor weight = conv_->weight.to(input.scalar_type());
  // A rehearsal of a GPU takes a GPU's way.
  const Fusion& fusion = current_fusion();
  if (fusion.layers && fusion.run_job == nullptr && cpu::can_fuse(input, shape))
    return normalise_one_by_one(cpu::convolve(input, weight, shape, /*maybe_sparse=*/false), owners, *norm_, residual);
  const at::Tensor normalised =
      normalise_together(at::conv2d(input, weight, {}, shape.stride, shape.padding), owners, *norm_);
  return (residual.defined() ? normalised + residual : normalised).relu();
}

}  // namespace mri
