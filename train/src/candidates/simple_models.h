#pragma once

#include "train/src/step/model_plan.h"
#include "train/src/targets/task.h"

namespace mri {

/// Writes the predictions of ridge regression on pixels, and on any frozen `features`, each fold by its own training
/// exams. `features` are as LoaderOptions::features.
void write_simple_models(const std::filesystem::path& run, const Dataset& dataset, const ModelPlan& plan,
                         const Task& task, const at::Tensor& features);

}  // namespace mri
