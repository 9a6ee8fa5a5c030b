#pragma once

#include "mri/models/classifier.h"
#include "train/src/step/run_plan.h"

namespace mri {

/// Head::ridge: sets the head and the output layer of `model`, which is on the host, from the training exams alone.
/// `features` are as LoaderOptions::features.
void fit_ridge_head(Classifier& model, const Dataset& dataset, const RunPlan& plan, const at::Tensor& features);

}  // namespace mri
