#include "mri/train/auc.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "mri/base/error.h"

namespace mri {

AucMeter::AucMeter(int64_t capacity, int64_t labels, at::Device device)
    : logits_(at::empty({capacity, labels}, at::TensorOptions(device).dtype(at::kFloat))),
      labels_(at::empty_like(logits_)) {}

void AucMeter::add(const at::Tensor& logits, const at::Tensor& labels) {
  if (logits.dim() != 2 || logits.size(1) != logits_.size(1) || logits.sizes() != labels.sizes()) {
    throw Error(fmt::format("AucMeter::add expects logits and labels of shape [exams, {}], but got {} and {}.",
                            logits_.size(1), c10::str(logits.sizes()), c10::str(labels.sizes())));
  }
  const int64_t exams = logits.size(0);
  if (count_ + exams > logits_.size(0)) {
    throw Error(fmt::format("AucMeter has room for {} exams, but was given {}.", logits_.size(0), count_ + exams));
  }
  logits_.narrow(0, count_, exams).copy_(logits.detach());
  labels_.narrow(0, count_, exams).copy_(labels);
  count_ += exams;
}

std::vector<std::optional<double>> AucMeter::value() const {
  const at::Tensor scores = logits_.narrow(0, 0, count_).t().contiguous();
  const at::Tensor truth = labels_.narrow(0, 0, count_).t();
  const at::Tensor positive = truth > 0.5;
  const at::Tensor negative = truth < 0.5;
  const at::Tensor negatives = negative.sum(1, /*keepdim=*/true);
  // Picking the negatives out would give a shape that depends on data, so the others are sorted to the end instead.
  const at::Tensor sorted = std::get<0>(scores.masked_fill(~negative, INFINITY).sort(1));
  const at::Tensor below = at::searchsorted(sorted, scores);
  const at::Tensor not_above = at::searchsorted(sorted, scores, /*out_int32=*/false, /*right=*/true).minimum(negatives);
  const at::Tensor counts = at::stack({((below + not_above) * positive).sum(1), positive.sum(1) * negatives.squeeze(1),
                                       (scores.isnan() & (positive | negative)).sum(1)},
                                      1)
                                .cpu();

  std::vector<std::optional<double>> aucs(counts.size(0));
  const auto of = counts.accessor<int64_t, 2>();
  for (int64_t label = 0; label < counts.size(0); ++label) {
    const int64_t half_wins = of[label][0], pairs = of[label][1], invalid = of[label][2];
    if (pairs > 0 && invalid == 0) aucs[label] = static_cast<double>(half_wins) / static_cast<double>(2 * pairs);
  }
  return aucs;
}

}  // namespace mri
