#pragma once

// How fast this machine trains, from a few steps that leave no trace. All processes get the slowest one's answer.

#include "train/src/step/run_plan.h"

namespace mri {

/// The time of a slice that is only predicted, against one that is learned from.
inline constexpr double cost_of_predicting = 0.33;

/// For the model of `options` on noise, in one process. `dataset` may have any size.
double pixels_a_second(const Dataset& dataset, FitOptions options, const Hardware& hardware);

/// For all the run's models together.
struct EpochCost {
  double training, validation;  ///< seconds
};

/// From about `seconds` of the plan's own steps.
EpochCost time_an_epoch(const Dataset& dataset, const RunPlan& plan, double seconds, Log& log);

}  // namespace mri
