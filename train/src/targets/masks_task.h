#pragma once

#include "mri/train/segment.h"
#include "train/src/targets/mask_classes.h"
#include "train/src/targets/task.h"

namespace mri {

/// Its rows count voxels on the prepared grid, for each of mask_columns(): those that both masks give the class, and
/// then the sums of those that either does. Small components are removed in evaluation only.
std::unique_ptr<Task> make_segmentation(const Dataset& dataset, const FitOptions& options, at::Device device);

/// Of a weight file, as JSON by class: whether some training mask lacks it.
inline constexpr const char* may_be_absent_key = "may_be_absent";

/// How many slices of `maps` to work on at a time, so that a deep scan needs no large copies.
int64_t slices_to_handle(const at::Tensor& maps);

/// [slices, size, size] uint8: the likeliest class, without the connected pieces of fewer voxels than any `least`,
/// which is one number or one for each slice.
at::Tensor choose_classes(const at::Tensor& logits, const at::Tensor& owners, const at::Tensor& least = {});

}  // namespace mri
