#pragma once

#include <functional>
#include <string_view>

#include "mri/models/model.h"
#include "mri/train/extensions.h"
#include "train/src/step/hardware.h"
#include "train/src/step/optimizer.h"

namespace mri {

using Lap = std::function<void(std::string_view stage)>;

/// As Loss, from all that a model gives.
using OutputsLoss = std::function<at::Tensor(const Outputs& outputs, const Batch& batch)>;

struct StepOutput {
  at::Tensor logits;
  at::Tensor loss;              ///< summed over the batch
  at::Tensor mask_logits = {};  ///< at the finest scale; undefined without masks

  /// Without their gradients.
  static StepOutput of(const Outputs& outputs, const at::Tensor& loss);
};

/// A model with what trains it.
class Learner {
 public:
  /// `options` must have resolved rates.
  Learner(Model& trained, OutputsLoss summed_loss, const LearningOptions& options, bool scale_loss);

  /// The forward and backward passes. `lap` is called after each.
  StepOutput add_gradient(const Batch& batch, const Lap& lap = {});
  /// Sums the gradients and averages BatchNorm's statistics over `processes`, in one call of `all_reduce`.
  void share(const AllReduce& all_reduce, int processes);
  /// After a fault it changes nothing, and undoes what the step did to BatchNorm's statistics.
  void update();
  /// Exchanges the model's weights with their moving average, if there is one.
  void swap_average();

  /// What a checkpoint needs between two updates. The tensors are the learner's own.
  [[nodiscard]] NamedTensors state() const;
  /// Throws if `saved` is not the state of such a learner.
  void restore(const NamedTensors& saved);
  /// Every tensor that training changes.
  [[nodiscard]] std::vector<at::Tensor> all_tensors() const;

  Model& model;
  OutputsLoss loss;
  AdamW optimizer;
  /// Divides every step's summed loss. It is a constant, so an exam weighs the same in a large step and a small one.
  double loss_divisor = 1;
  NamedTensors frozen;  ///< those of the model's tensors that never change, and that state() leaves out

 private:
  double decay_;
  std::vector<at::Tensor> statistics_;
  FlatTensors new_statistics_, good_statistics_;
  NamedTensors averaged_;  // the model's tensors that have an average
  FlatTensors average_, latest_;
};

/// The model's weights in a Learner's state: averaged, where they are.
NamedTensors weights_in(const NamedTensors& state);
/// The reverse of that, for a model that no Learner trains.
NamedTensors as_state(const NamedTensors& weights);

}  // namespace mri
