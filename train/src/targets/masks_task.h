#pragma once

#include "mri/train/segment.h"
#include "train/src/targets/task.h"

namespace mri {

/// Its rows count voxels on the prepared grid, for each of mask_columns(): those that both masks give the class, and
/// then the sums of those that either does. Small components are removed in evaluation only.
std::unique_ptr<Task> make_segmentation(const Dataset& dataset, int min_component);

std::vector<std::string> class_names(const Dataset& dataset);
/// The series that have masks of their own, or else the first.
std::vector<int64_t> masked_series(const Dataset& dataset);
/// Each class of each of those, as tables call it.
std::vector<std::string> mask_columns(const Dataset& dataset);

/// The values of the classes that MaskOptions::largest_piece names. Throws for any other word.
std::vector<int> classes_named(const std::vector<std::string>& words, const Dataset& dataset);

/// How many slices of `maps` to work on at a time, so that a deep scan needs no large copies.
int64_t slices_to_handle(const at::Tensor& maps);

/// [slices, size, size] uint8: the likeliest class, without connected pieces of fewer than `min_component` voxels.
at::Tensor choose_classes(const at::Tensor& logits, const at::Tensor& owners, int min_component);

}  // namespace mri
