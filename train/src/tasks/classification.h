#pragma once

#include "train/src/tasks/task.h"

namespace mri {

/// Its rows are the logits.
std::unique_ptr<Task> make_classification(const Manifest& manifest, const FitOptions& options, at::Device device);

}  // namespace mri
