#include <ATen/ATen.h>

#include "mri/models/aggregator.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

// Gated, with shares of its own for each output. Its one size is the gate's width.
struct Attention : Aggregator {
  Attention(const AggregatorShape& shape, at::Generator& generator) : Aggregator(shape, generator) {
    const int64_t inner = shape.sizes.at(0);
    content = register_module("content", std::make_shared<Linear>(shape.width, inner, generator));
    gate = register_module("gate", std::make_shared<Linear>(shape.width, inner, generator));
    score = register_module("score", std::make_shared<Linear>(inner, shape.outputs, generator));
  }

  // The head is linear, so it can be applied before the slices are weighed. No label then needs features of its own.
  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const Batch& batch) const override {
    const int64_t labels = weight.size(0);
    const int64_t series = weight.size(1) / features.size(1);
    const at::Tensor shares = shares_of((*score)((*content)(features).tanh() * (*gate)(features).sigmoid()), batch);
    const at::Tensor own_series = batch.owners.remainder(series).view({-1, 1, 1}).expand({-1, labels, 1});
    const at::Tensor votes = at::linear(features, weight.view({labels * series, -1}))
                                 .view({-1, labels, series})
                                 .gather(2, own_series)
                                 .squeeze(2);
    return sum_by_stack(shares * votes, batch.owners, batch.depths).view({-1, series, labels}).sum(1) + bias;
  }

  [[nodiscard]] virtual at::Tensor shares_of(const at::Tensor& scores, const Batch& batch) const {
    return softmax_within_stacks(scores, batch.owners, batch.depths);
  }

  std::shared_ptr<Linear> content, gate, score;
};

// The slices of all series compete, so a missing series leaves its share to the others.
struct ExamAttention : Attention {
  ExamAttention(const AggregatorShape& shape, at::Generator& generator)
      : Attention(shape, generator),
        preference(register_parameter("preference", at::zeros({shape.series, shape.outputs}))) {}

  [[nodiscard]] at::Tensor shares_of(const at::Tensor& scores, const Batch& batch) const override {
    const int64_t series = preference.size(0);
    return softmax_within_stacks(scores + preference.index_select(0, batch.owners.remainder(series)),
                                 batch.owners.div(series, "floor"), batch.depths.view({-1, series}).sum(1));
  }

  at::Tensor preference;  // of each output for each series
};

}  // namespace

std::vector<AggregatorSpec> attention_aggregators() {
  return {{"attention", make_aggregator<Attention>, {64}}, {"exam-attention", make_aggregator<ExamAttention>, {64}}};
}

}  // namespace mri
