#pragma once

#include "mri/base/log.h"
#include "mri/models/model.h"
#include "train/src/step/model_plan.h"

namespace mri {

/// The file that resolved options name as the first weights, downloaded if need be. Empty for random weights.
std::filesystem::path first_weights(const FitOptions& options, Log& log);

/// With those weights, on the host.
std::shared_ptr<Model> first_model(const ModelPlan& plan, Log& log);

}  // namespace mri
