#include "train/src/step/optimizer.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

namespace mri {
namespace {

// PyTorch's defaults, for AdamW and GradScaler.
constexpr double beta1 = 0.9;
constexpr double beta2 = 0.999;
constexpr double epsilon = 1e-8;
constexpr double first_scale = 65536;
constexpr int64_t updates_before_doubling = 2000;
// Values; it keeps each tensor aligned for vector instructions.
constexpr int64_t alignment = 16;

int64_t room_for(const at::Tensor& tensor) { return (tensor.numel() + alignment - 1) / alignment * alignment; }

std::vector<at::Tensor> all_parameters(const std::vector<ParameterGroup>& groups) {
  std::vector<at::Tensor> parameters;
  for (const ParameterGroup& group : groups) {
    for (const auto& [name, parameter] : group.parameters) parameters.push_back(parameter);
  }
  return parameters;
}

}  // namespace

FlatTensors::FlatTensors(const std::vector<at::Tensor>& like, const at::TensorOptions& options, int64_t spare) {
  int64_t size = spare;
  for (const at::Tensor& tensor : like) size += room_for(tensor);
  flat = at::zeros({size}, options);
  int64_t offset = 0;
  for (const at::Tensor& tensor : like) {
    views.push_back(flat.as_strided(tensor.sizes(), tensor.strides(), offset));
    offset += room_for(tensor);
  }
}

AdamW::AdamW(const std::vector<ParameterGroup>& groups, const AdamWOptions& options)
    : options_(options),
      parameters_(all_parameters(groups)),
      gradients_(parameters_, parameters_.at(0).options(), 1),
      fault_(gradients_.flat.select(0, -1)),
      rate_(at::zeros_like(fault_)),
      updates_(at::zeros_like(fault_)),
      state_{{"rate", rate_}, {"updates", updates_}} {
  auto gradient = gradients_.views.begin();
  for (const ParameterGroup& given : groups) {
    if (given.parameters.empty()) continue;
    Group& group = groups_.emplace_back();
    group.rate = given.rate;
    // The fused kernel walks these as flat arrays, so each keeps its parameter's layout.
    for (const auto& [name, parameter] : given.parameters) {
      if (options.muon && parameter.dim() == 4) {
        group.convolutions.push_back({parameter, *gradient++, state_["mean." + name] = at::zeros_like(parameter)});
        continue;
      }
      group.parameters.push_back(parameter);
      group.gradients.push_back(*gradient++);
      state_["mean." + name] = group.means.emplace_back(at::zeros_like(parameter));
      state_["square." + name] = group.squares.emplace_back(at::zeros_like(parameter));
    }
  }
  if (options.scale_loss) {
    state_["loss_scale"] = scale_ = at::full_like(rate_, first_scale);
    state_["updates_at_scale"] = updates_at_scale_ = at::zeros_like(rate_, at::kInt);
  }
}

void AdamW::add_gradient(const at::Tensor& loss) {
  watch(loss);
  std::vector<at::Tensor> added =
      torch::autograd::grad({scale_.defined() ? loss * scale_ : loss}, parameters_, {}, std::nullopt,
                            /*create_graph=*/false, /*allow_unused=*/true);
  for (size_t i = 0; i < added.size(); ++i) {
    const at::Tensor& sum = gradients_.views[i];
    if (!added[i].defined()) added[i] = at::zeros_like(sum);
    // One gradient in another layout would send the whole list down CUDA's slow path, a kernel for each tensor.
    if (added[i].strides() != sum.strides()) added[i] = at::empty_like(sum).copy_(added[i]);
  }
  at::_foreach_add_(gradients_.views, added);
}

at::Tensor AdamW::update() {
  const at::NoGradGuard no_grad;
  const at::Tensor gradients = gradients_.flat.slice(0, 0, -1);
  const at::Tensor norm = gradients.dot(gradients).sqrt();
  if (!scale_.defined()) watch(norm);
  at::Tensor skipped = (norm + fault_).isfinite().logical_not().to(at::kFloat);

  std::optional<at::Tensor> divisor;
  if (scale_.defined()) divisor = scale_.clone();
  if (options_.clip_norm > 0) divisor = (norm / options_.clip_norm).maximum(divisor.value_or(at::ones_like(norm)));
  if (scale_.defined()) at::_amp_update_scale_(scale_, updates_at_scale_, skipped, 2, 0.5, updates_before_doubling);

  updates_.add_(1 - skipped);
  for (const Group& group : groups_) {
    muon_update(group.convolutions, rate_ * group.rate, options_.weight_decay, divisor, skipped);
    if (group.parameters.empty()) continue;
    at::_fused_adamw_(group.parameters, group.gradients, group.means, group.squares, {},
                      std::vector(group.parameters.size(), updates_), rate_ * group.rate, beta1, beta2,
                      options_.weight_decay, epsilon, /*amsgrad=*/false, /*maximize=*/false, divisor, skipped);
  }
  gradients.zero_();
  return skipped;
}

}  // namespace mri
