#include "train/src/step/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace mri {

double Schedule::rate(double from, double to) const {
  const int done = state_.epochs_done;
  const double warm = options_.warmup > 0 ? std::min(1.0, (done + to) / options_.warmup) : 1;
  if (options_.scheduler == Scheduler::cosine)
    return warm * (1 + std::cos(std::numbers::pi * (done + from) / options_.epochs)) / 2;
  if (options_.scheduler == Scheduler::constant) return warm;
  const int falls = options_.scheduler == Scheduler::step ? done / options_.lr_step : state_.plateaus;
  return warm * std::pow(options_.gamma, falls);
}

bool Schedule::end_epoch(double loss, const std::vector<std::optional<double>>& metrics) {
  ++state_.epochs_done;
  if (loss < state_.lowest_loss) {
    state_.lowest_loss = loss;
    state_.epochs_on_plateau = 0;
  } else if (++state_.epochs_on_plateau == options_.lr_step) {
    ++state_.plateaus;
    state_.epochs_on_plateau = 0;
  }

  // An undefined score counts as 0, so the sum ranks epochs as the mean does.
  std::pair<double, double> rank{0, -loss};
  for (const std::optional<double>& score : metrics) rank.first += score.value_or(0);
  if (state_.best_epoch > 0 && rank <= state_.best_merit) return options_.keep == Keep::last;
  state_.best_merit = rank;
  state_.best_epoch = state_.epochs_done;
  return true;
}

bool Schedule::finished() const {
  return state_.epochs_done >= options_.epochs ||
         (options_.patience > 0 && state_.epochs_done - state_.best_epoch >= options_.patience);
}

}  // namespace mri
