#pragma once

// The classes and regions of a data set's masks.

#include <ATen/core/Tensor.h>

#include "mri/volumes/dataset.h"

namespace mri {

std::vector<std::string> class_names(const Dataset& dataset);
/// Each class by itself, and then Dataset::mask_regions.
std::vector<MaskRegion> scored_regions(const Dataset& dataset);
/// The series that have masks of their own, or else the first.
std::vector<int64_t> masked_series(const Dataset& dataset);
/// Each of scored_regions() in each of those, as tables call it.
std::vector<std::string> mask_columns(const Dataset& dataset);
/// The values of the classes that MaskOptions::largest_piece names. Throws for any other word.
std::vector<int> classes_named(const std::vector<std::string>& words, const Dataset& dataset);

/// [regions, 1 + classes] float32: 1 for each class of a region.
at::Tensor members_of(const std::vector<MaskRegion>& regions, const Dataset& dataset);
/// Whether there is a mask, in which all of the region's classes were drawn.
bool is_annotated(const MaskRegion& region, const StackMask& mask, const Dataset& dataset);
/// [stacks of an exam, 1 + classes] to add to logits. It takes the classes that were not drawn out of the softmax, so
/// that a voxel of theirs teaches only which of the others fits best.
at::Tensor offsets_for_undrawn(const Dataset& dataset, int exam);

}  // namespace mri
