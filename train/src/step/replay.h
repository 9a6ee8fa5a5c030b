#pragma once

#include <memory>

#include "train/src/step/learner.h"
#include "train/src/step/trial.h"

namespace mri {

/// A learner's step for one shape of batch, captured once and then replayed.
class Replay {
 public:
  /// Null, with a warning, if the capture fails or its replay disagrees with the plain step. Either way the learner
  /// is left as it was. Its loss must use nothing that is on the host, which a graph would freeze.
  static std::unique_ptr<Replay> checked(Learner& learner, const BatchShape& shape, const Hardware& hardware, Log& log);

  [[nodiscard]] bool takes(const Batch& batch) const;
  /// As Learner's. The next call overwrites the output.
  StepOutput add_gradient(const Batch& batch);
  void update() { update_(); }

 private:
  /// How a replay fails to match the plain step, or nothing.
  std::string compare(Learner& learner, const Batch& batch, double tolerance);

  Batch input_;
  StepOutput output_;
  std::function<void()> add_gradient_;
  std::function<void()> update_;
};

}  // namespace mri
