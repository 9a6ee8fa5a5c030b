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

}  // namespace

AdamW::AdamW(std::vector<at::Tensor> parameters, double weight_decay, bool scale_loss)
    : parameters_(std::move(parameters)), weight_decay_(weight_decay) {
  // The fused kernel walks these as flat arrays, so each keeps its parameter's layout.
  for (const at::Tensor& parameter : parameters_) {
    for (auto* list : {&gradients_, &means_, &squares_}) list->push_back(at::zeros_like(parameter));
  }
  const at::TensorOptions options = gradients_.front().options();
  rate_ = at::zeros({}, options);
  updates_ = at::zeros({}, options);
  if (scale_loss) {
    scale_ = at::full({}, first_scale, options);
    updates_at_scale_ = at::zeros({}, options.dtype(at::kInt));
  }
}

void AdamW::add_gradient(const at::Tensor& loss) {
  std::vector<at::Tensor> added = torch::autograd::grad({scale_.defined() ? loss * scale_ : loss}, parameters_);
  // One gradient in another layout would send the whole list down CUDA's slow path, a kernel for each tensor.
  for (size_t i = 0; i < added.size(); ++i) {
    if (added[i].strides() != gradients_[i].strides()) added[i] = at::empty_like(gradients_[i]).copy_(added[i]);
  }
  at::_foreach_add_(gradients_, added);
}

void AdamW::update() {
  const at::NoGradGuard no_grad;
  std::optional<at::Tensor> overflowed;
  if (scale_.defined()) {
    overflowed = at::zeros_like(scale_);
    at::_amp_foreach_non_finite_check_and_unscale_(gradients_, *overflowed, scale_.reciprocal());
    at::_amp_update_scale_(scale_, updates_at_scale_, *overflowed, 2, 0.5, updates_before_doubling);
    updates_.sub_(*overflowed);
  }
  updates_.add_(1);
  at::_fused_adamw_(parameters_, gradients_, means_, squares_, {}, std::vector(parameters_.size(), updates_), rate_,
                    beta1, beta2, weight_decay_, epsilon, /*amsgrad=*/false, /*maximize=*/false, std::nullopt,
                    overflowed);
  at::_foreach_zero_(gradients_);
}

std::vector<at::Tensor> AdamW::state() const {
  std::vector<at::Tensor> state = {rate_, updates_};
  if (scale_.defined()) state.insert(state.end(), {scale_, updates_at_scale_});
  for (const auto* list : {&gradients_, &means_, &squares_}) state.insert(state.end(), list->begin(), list->end());
  return state;
}

}  // namespace mri
