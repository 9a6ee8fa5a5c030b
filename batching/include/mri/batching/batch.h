#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace mri {

/// In Batch::masks: a voxel that was not annotated.
inline constexpr uint8_t unknown_class = 255;

/// One step's exams on the device: slice -> stack -> exam.
///
/// A batch has a fixed number of exam slots; the first `exams.size()` are in use. Stack `slot * series + s` is series
/// `s` of that slot's exam. One more stack, numbered `slots * series`, owns every slice that must not reach a result.
struct Batch {
  /// [slices, 1, size, size], in the precision of the run and normalised as ImageNet's networks expect. With
  /// adjacent slices it has three channels: the slice before, the slice itself, and the one after. With
  /// Dataset::series_are_channels it has one for each series, and an exam is one stack.
  at::Tensor slices;
  at::Tensor owners;   ///< [slices] int64: each slice's stack
  at::Tensor offsets;  ///< [slots * series] int64: where each stack begins in `slices`
  at::Tensor depths;   ///< [slots * series] int64: 0 for an empty slot or a missing series
  /// int64: the positions of the slices that are not blank. Undefined when none is blank, as in every packed batch.
  at::Tensor unpadded;
  at::Tensor labels;   ///< [slots, labels] float32; NaN where unknown
  at::Tensor weights;  ///< [slots] float32: 1 for an exam, 0 for an empty slot
  /// [slices, size, size] uint8: 0, 1 + an index of Dataset::mask_values, or unknown_class. Undefined without masks.
  at::Tensor masks = {};

  std::vector<int> exams;   ///< on the host: indices into the Dataset, by slot
  int64_t real_slices = 0;  ///< on the host: neither blank nor filler

  at::Tensor values = {};        ///< [slots, as many as Exam::values] float32; NaN where unknown
  at::Tensor exam_indices = {};  ///< [slots] int64: `exams` on the device, and 0 in an empty slot
  /// [slots, inputs] float32, unscaled. For each covariate: its number or a 0 or 1 for each category, which are NaN
  /// where it is missing, and then whether it is missing.
  at::Tensor covariates = {};
  at::Tensor slice_labels = {};  ///< [slices, SliceLabels::names] float32; NaN where unknown
  /// [slots * series] float32, each 0 without a stack: the mm of depth that one slice stands for, and the mm² of the
  /// patient that one pixel shows. A file without sizes counts in voxels.
  at::Tensor slice_mm = {};
  at::Tensor pixel_mm2 = {};
  at::Tensor has_mask = {};  ///< [slots * series] float32: 1 for a stack whose `masks` are known, else 0
  /// [slots * series] int64: random bits for each stack, which depend on seed, epoch and exam alone.
  at::Tensor draws = {};
};

/// The same exams end to end, as a packed batch holds them.
Batch without_blanks(Batch batch);

}  // namespace mri
