#include "train/src/targets/slice_loss.h"

#include <ATen/ATen.h>

#include <cmath>

#include "mri/models/pooling.h"

namespace mri {

at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels, const at::Tensor& of_negatives,
                         const at::Tensor& of_positives) {
  return labels.nan_to_num(0) * of_positives * at::softplus(-logits) +
         (1 - labels.nan_to_num(1)) * of_negatives * at::softplus(logits);
}

SliceLoss::SliceLoss(const Dataset& dataset, bool balance, at::Device device) {
  const size_t labels = dataset.slice_labels.names.size();
  if (labels == 0) return;
  // From one imagined slice of each side, since a fold may lack one.
  std::vector<float> negatives(labels, 1), positives(labels, 1);
  for (const int exam : exams_in(dataset.manifest, Split::train)) {
    for (const std::vector<float>& values : dataset.slice_labels.values[exam]) {
      for (size_t place = 0; balance && place < values.size(); ++place) {
        if (std::isnan(values[place])) continue;
        negatives[place % labels] += 1 - values[place];
        positives[place % labels] += values[place];
      }
    }
  }
  const at::Tensor half = (at::tensor(negatives) + at::tensor(positives)) / 2;
  of_negatives_ = (half / at::tensor(negatives)).to(device);
  of_positives_ = (half / at::tensor(positives)).to(device);
}

at::Tensor SliceLoss::operator()(const at::Tensor& slice_logits, const Batch& batch) const {
  const Batch real = without_blanks(batch);
  const auto by_exam = [&](const at::Tensor& values) {
    return sum_by_stack(values, real.owners, real.depths).unflatten(0, {real.weights.size(0), -1}).sum(1);
  };
  const at::Tensor known = by_exam(real.slice_labels.isfinite().to(at::kFloat));
  return (by_exam(cross_entropy(slice_logits, real.slice_labels, of_negatives_, of_positives_)) / known.clamp_min(1))
      .sum(1);
}

}  // namespace mri
