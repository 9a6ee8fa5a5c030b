#pragma once

#include "mri/models/model.h"
#include "train/src/step/run_plan.h"

namespace mri {

/// The file that resolved options name as the first weights, downloaded if need be. Empty for random weights.
std::filesystem::path first_weights(const FitOptions& options, Log& log);

/// With those weights, on the host.
std::shared_ptr<Model> first_model(const RunPlan& plan, Log& log);

}  // namespace mri
