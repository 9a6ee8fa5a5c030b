#pragma once

#include "train/src/targets/task.h"

namespace mri {

/// Learns both at once. Its rows and scores are those of `exams` and then those of `masks`, and its table and metadata
/// are those of `exams`.
std::unique_ptr<Task> join_tasks(std::unique_ptr<Task> exams, std::unique_ptr<Task> masks);

}  // namespace mri
