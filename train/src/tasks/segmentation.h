#pragma once

#include "mri/train/segment.h"
#include "train/src/tasks/task.h"

namespace mri {

/// Its rows are count_overlap()'s. Small components are removed in evaluation only.
std::unique_ptr<Task> make_segmentation(const Dataset& dataset, int min_component);

std::vector<std::string> class_names(const Dataset& dataset);

/// [slices, size, size] int64: the likeliest class, without connected pieces of fewer than `min_component` voxels.
at::Tensor choose_classes(const at::Tensor& logits, const at::Tensor& owners, int min_component);

/// [slots, 2 * classes] for a batch without blanks: for each class the voxels that both masks give it, and then for
/// each the sum of the voxels that either does.
at::Tensor count_overlap(const at::Tensor& predicted, const Batch& batch, int64_t classes);

Segmentations segmentations_of(const Dataset& dataset, const ExamRows& overlaps);

}  // namespace mri
