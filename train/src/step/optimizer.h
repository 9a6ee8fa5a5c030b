#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace mri {

/// Fused AdamW with summed gradients and optional loss scaling. All its state is tensors at fixed addresses on the
/// device, so a step needs no read-back and can be replayed as a graph.
class AdamW {
 public:
  /// With `scale_loss`, as fp16 needs, an update whose gradients overflowed is skipped and halves the scale.
  AdamW(std::vector<at::Tensor> parameters, double weight_decay, bool scale_loss);

  /// Adds the gradient of `loss` to the sum.
  void add_gradient(const at::Tensor& loss);
  void set_rate(double rate) { rate_.fill_(rate); }
  /// Applies the sum, and clears it.
  void update();

  [[nodiscard]] const std::vector<at::Tensor>& gradients() const { return gradients_; }
  /// Undefined without loss scaling.
  [[nodiscard]] const at::Tensor& loss_scale() const { return scale_; }
  /// Every tensor that the other methods change, but for the parameters.
  [[nodiscard]] std::vector<at::Tensor> state() const;

 private:
  std::vector<at::Tensor> parameters_, gradients_, means_, squares_;
  double weight_decay_;
  at::Tensor rate_, updates_, scale_, updates_at_scale_;
};

}  // namespace mri
