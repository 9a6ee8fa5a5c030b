#include "train/src/schedule.h"

#include <cmath>
#include <numbers>

namespace mri {

double Schedule::rate(double progress) const {
  const double first = options_.lr.value();
  if (options_.scheduler == Scheduler::cosine) {
    return first * (1 + std::cos(std::numbers::pi * (epochs_done_ + progress) / options_.epochs)) / 2;
  }
  if (options_.scheduler == Scheduler::constant) return first;
  const int falls = options_.scheduler == Scheduler::step ? epochs_done_ / options_.lr_step : plateaus_;
  return first * std::pow(options_.gamma, falls);
}

bool Schedule::end_epoch(double loss, const std::vector<std::optional<double>>& auc) {
  ++epochs_done_;
  if (loss < lowest_loss_) {
    lowest_loss_ = loss;
    epochs_on_plateau_ = 0;
  } else if (++epochs_on_plateau_ == options_.lr_step) {
    ++plateaus_;
    epochs_on_plateau_ = 0;
  }

  // The same labels are defined in every epoch, so the sum ranks epochs as the mean does.
  std::pair<double, double> merit{0, -loss};
  for (const std::optional<double>& area : auc) merit.first += area.value_or(0);
  if (best_epoch_ > 0 && merit <= best_merit_) return false;
  best_merit_ = merit;
  best_epoch_ = epochs_done_;
  return true;
}

bool Schedule::finished() const {
  return epochs_done_ == options_.epochs || (options_.patience > 0 && epochs_done_ - best_epoch_ >= options_.patience);
}

}  // namespace mri
