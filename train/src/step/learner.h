#pragma once

#include <functional>
#include <string_view>

#include "mri/models/classifier.h"
#include "train/src/hardware.h"
#include "train/src/step/loss.h"
#include "train/src/step/optimizer.h"

namespace mri {

using Lap = std::function<void(std::string_view stage)>;

struct StepOutput {
  at::Tensor logits;
  at::Tensor loss;  ///< summed over the batch
};

/// A model with what trains it.
struct Learner {
  Classifier& model;
  WeightedLoss loss;
  AdamW optimizer;
  /// Divides every step's summed loss. It is a constant, so an exam weighs the same in a large step and a small one.
  double loss_divisor = 1;

  /// The forward and backward passes. `lap` is called after each.
  StepOutput add_gradient(const Batch& batch, const Lap& lap = {});
  /// Every tensor that training changes.
  [[nodiscard]] std::vector<at::Tensor> state() const;
};

/// Copies tensors, and writes the copies back on restore() and when it ends, so that a trial leaves no trace.
class Snapshot {
 public:
  explicit Snapshot(std::vector<at::Tensor> tensors);
  ~Snapshot() noexcept(false);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  void restore() const;

 private:
  std::vector<at::Tensor> tensors_, copies_;
};

struct BatchShape {
  int64_t slices, size, slots, series, labels;
};

/// A packed batch of noise for trials. It draws on no shared random state.
Batch trial_batch(const BatchShape& shape, const Hardware& hardware, uint64_t seed);

}  // namespace mri
