#pragma once

#include <memory>

#include "train/src/step/learner.h"
#include "train/src/step/trial.h"

namespace mri {

/// Takes work and returns a function that repeats it on the same tensors: cuda::capture, or a test's stand-in.
using Capture = std::function<std::function<void()>(const std::function<void()>&)>;

/// A learner's step for one shape of batch, captured once and then replayed.
class Replay {
 public:
  /// Null, with a warning, if the capture fails or its replay disagrees with the plain step. Either way the learner
  /// is left as it was.
  static std::unique_ptr<Replay> checked(Learner& learner, const BatchShape& shape, const Hardware& hardware,
                                         const Capture& capture, Log& log);

  [[nodiscard]] bool takes(const Batch& batch) const;
  /// As Learner's. The next call overwrites the output.
  StepOutput add_gradient(const Batch& batch);
  void update() { update_(); }

 private:
  /// What differs between a replay and the plain step, or nothing.
  std::string compare(Learner& learner, const Batch& batch, double tolerance);

  Batch input_;
  StepOutput output_;
  std::function<void()> add_gradient_;
  std::function<void()> update_;
};

}  // namespace mri
