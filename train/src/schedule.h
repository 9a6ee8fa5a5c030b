#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "mri/train/options.h"

namespace mri {

/// The learning rate over a run, which epoch is the best so far, and when to stop.
class Schedule {
 public:
  explicit Schedule(const LearningOptions& options) : options_(options) {}

  /// `progress` runs from 0 to 1 within the current epoch.
  [[nodiscard]] double rate(double progress) const;
  /// Takes the validation figures, and says whether this epoch is the best so far.
  bool end_epoch(double loss, const std::vector<std::optional<double>>& auc);
  [[nodiscard]] bool finished() const;

  [[nodiscard]] int epochs_done() const { return epochs_done_; }
  [[nodiscard]] int best_epoch() const { return best_epoch_; }

 private:
  LearningOptions options_;
  int epochs_done_ = 0;
  int best_epoch_ = 0;
  std::pair<double, double> best_merit_;
  double lowest_loss_ = std::numeric_limits<double>::infinity();
  int epochs_on_plateau_ = 0;
  int plateaus_ = 0;
};

}  // namespace mri
