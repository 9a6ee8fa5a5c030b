#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "mri/train/options.h"

namespace mri {

/// All that a Schedule remembers of the epochs so far.
struct ScheduleState {
  int epochs_done = 0;
  int best_epoch = 0;
  std::pair<double, double> best_merit = {};  ///< the sum of the metrics, and the negated loss; stored by this name
  double lowest_loss = std::numeric_limits<double>::max();
  int epochs_on_plateau = 0;
  int plateaus = 0;
};

/// The learning rate over a run, which epoch is the best so far, and when to stop.
class Schedule {
 public:
  explicit Schedule(const LearningOptions& options, const ScheduleState& state = {})
      : options_(options), state_(state) {}

  /// The share of the full rate for an update that covers the current epoch `from` `to`, both between 0 and 1.
  [[nodiscard]] double rate(double from, double to) const;
  /// Takes the validation loss and Task::to_maximise(), and says whether this epoch is the one to keep so far.
  bool end_epoch(double loss, const std::vector<std::optional<double>>& metrics);
  [[nodiscard]] bool finished() const;

  [[nodiscard]] const ScheduleState& state() const { return state_; }

 private:
  LearningOptions options_;
  ScheduleState state_;
};

}  // namespace mri
