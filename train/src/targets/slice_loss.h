#pragma once

#include "mri/batching/batch.h"
#include "mri/volumes/dataset.h"

namespace mri {

/// Of each logit, with a weight for each side of each column. It is 0 where the label is NaN.
at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& of_negatives,
                         const at::Tensor& of_positives);

/// The loss of Dataset::slice_labels.
class SliceLoss {
 public:
  SliceLoss(const Dataset& dataset, bool balance, at::Device device);

  /// [slots]: for each label the mean over an exam's known slices, so that a deep exam weighs no more than another.
  at::Tensor operator()(const at::Tensor& slice_logits, const Batch& batch) const;

 private:
  at::Tensor of_negatives_, of_positives_;
};

}  // namespace mri
