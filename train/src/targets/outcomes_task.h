#pragma once

#include "mri/train/target_kinds.h"
#include "train/src/targets/task.h"

namespace mri {

/// Any labels, and after them the outcomes of registered kinds. Its rows are the model's outputs.
std::unique_ptr<Task> make_outcomes_task(const Dataset& dataset, const FitOptions& options, at::Device device);

/// By outcome, the columns that one exam's `outputs` predict. `constants` are by outcome too.
std::vector<Numbers> decode_outcomes(const Manifest& manifest, const Numbers& outputs,
                                     const std::vector<Numbers>& constants);

}  // namespace mri
