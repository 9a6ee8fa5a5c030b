#pragma once

#include <optional>
#include <vector>

#include "mri/train/auc.h"
#include "train/src/pass_figures.h"
#include "train/src/step/learner.h"

namespace mri {

/// Accumulates one pass over a loader on the device, and reads it back once, in finish().
class Pass {
 public:
  Pass(Loader& loader, const Dataset& dataset, at::Device device, std::string activity, Log& log);

  /// Also lets cuDNN tune for this batch, if it has the fixed shape.
  std::optional<Batch> next(const Lap& lap = {});
  /// `output.loss` may be undefined.
  void add(const Batch& batch, const StepOutput& output);
  /// The share of the exams that were added.
  [[nodiscard]] double progress() const;
  PassFigures finish();

 private:
  Loader& loader_;
  const Dataset& dataset_;
  std::string activity_;
  Log& log_;
  AucMeter auc_;
  at::Tensor loss_sum_;
  std::vector<int> exams_;
  int64_t real_slices_ = 0;
  int64_t batch_slices_ = 0;
  Stopwatch stopwatch_;
  double waited_before_;
};

/// One pass without gradients. `loss` may be null.
PassFigures evaluate(Classifier& model, const WeightedLoss* loss, Pass pass);

}  // namespace mri
