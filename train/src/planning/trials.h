#pragma once

// Facts from a few steps that leave no trace. All processes get the answer of the slowest or the smallest.

#include "mri/train/extensions.h"
#include "train/src/planning/facts.h"
#include "train/src/step/hardware.h"

namespace mri {

MachineFacts measure_machine(const Hardware& hardware);

/// For the model of `options` on noise, in one process. `dataset` may have any size.
NetworkCost measure_cost(Dataset dataset, FitOptions options, const Hardware& hardware);

ModelFacts measure_model(const Dataset& dataset, const ModelPlan& plan, int64_t useful_slices, const Hardware& hardware,
                         const Extensions& extensions);

/// From a few seconds of the plan's own steps. It computes any frozen features, which stay in the cache.
EpochTime time_an_epoch(const Dataset& dataset, const RunPlan& plan, const Hardware& hardware,
                        const Extensions& extensions, Log& log);

/// Model::slices_at_once for the validation exams of all folds. Throws what would help if none fits.
int64_t measure_evaluation(const Dataset& dataset, const ModelPlan& plan, const Hardware& hardware);

double slowest(double seconds, const ProcessGroup& group);

}  // namespace mri
