#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "models/internal/files/safetensors.h"
#include "train/src/step/muon.h"

namespace mri {

/// Tensors of the given shapes and layouts, in one flat buffer of zeros with `spare` more values at its end.
struct FlatTensors {
  FlatTensors(const std::vector<at::Tensor>& like, const at::TensorOptions& options, int64_t spare = 0);

  at::Tensor flat;
  std::vector<at::Tensor> views;
};

struct ParameterGroup {
  NamedTensors parameters;
  double rate;
};

struct AdamWOptions {
  double weight_decay = 0;
  double clip_norm = 0;
  /// As fp16 needs. An update whose gradients overflowed is skipped, and halves the scale.
  bool scale_loss = false;
  bool muon = false;  ///< for the weights of convolutions
};

/// Fused AdamW with summed gradients. All its state is tensors at fixed addresses on the device, so a step needs no
/// read-back and can be replayed as a graph.
class AdamW {
 public:
  AdamW(const std::vector<ParameterGroup>& groups, const AdamWOptions& options);

  /// Adds the gradient of `loss` to the sum.
  void add_gradient(const at::Tensor& loss);
  /// As a share of each group's own.
  void set_rate(double share) { rate_.fill_(share); }
  /// Applies the sum, and clears it. Returns 1 if the update was skipped, else 0.
  at::Tensor update();

  /// 0, or NaN for good once a loss, a gradient or a watched value was not finite. No update is made from then on.
  [[nodiscard]] const at::Tensor& fault() const { return fault_; }
  void watch(const at::Tensor& value) { fault_.add_(value.detach() * 0); }

  /// All gradients and the fault, which is what processes must add up.
  [[nodiscard]] const at::Tensor& sums() const { return gradients_.flat; }
  /// What lasts from one update to the next, but for the parameters.
  [[nodiscard]] const NamedTensors& state() const { return state_; }

 private:
  struct Group {
    std::vector<at::Tensor> parameters, gradients, means, squares;
    double rate;
    std::vector<MuonWeight> convolutions;  // which are not among the others
  };

  AdamWOptions options_;
  std::vector<at::Tensor> parameters_;
  FlatTensors gradients_;
  std::vector<Group> groups_;
  at::Tensor fault_, rate_, updates_, scale_, updates_at_scale_;
  NamedTensors state_;
};

}  // namespace mri
