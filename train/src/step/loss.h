#pragma once

#include <ATen/ATen.h>

#include "mri/batching/batch.h"

namespace mri {

/// Binary cross-entropy with a weight for each label's two classes.
struct WeightedLoss {
  at::Tensor of_negatives;  ///< [labels]
  at::Tensor of_positives;

  /// The sum over the batch's exams and known labels.
  at::Tensor operator()(const at::Tensor& logits, const Batch& batch) const {
    const at::Tensor positive = (batch.labels == 1) * of_positives;
    const at::Tensor negative = (batch.labels == 0) * of_negatives;
    return ((positive * at::softplus(-logits) + negative * at::softplus(logits)) * batch.weights.unsqueeze(1)).sum();
  }
};

}  // namespace mri
