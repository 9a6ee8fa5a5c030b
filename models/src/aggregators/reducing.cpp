#include <ATen/ATen.h>

#include "models/internal/layers/slice_features.h"
#include "mri/models/aggregator.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

struct Pooled : Aggregator {
  using Aggregator::Aggregator;

  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const Batch& batch) const override {
    return project(pooled(features, batch));
  }
};

template <auto Reduce>
struct Reducing : Pooled {
  using Pooled::Pooled;

  [[nodiscard]] at::Tensor pooled(const at::Tensor& features, const Batch& batch) const override {
    return Reduce(features, batch.owners, batch.depths);
  }
};

// An integral over depth, so that thick slices and thin ones give the same amount. Its one size is its unit, in mm.
struct Sum : Pooled {
  Sum(const AggregatorShape& shape, at::Generator& generator) : Pooled(shape, generator), unit(shape.sizes.at(0)) {}

  [[nodiscard]] at::Tensor pooled(const at::Tensor& features, const Batch& batch) const override {
    return sum_by_stack(features, batch.owners, batch.depths) * (batch.slice_mm / unit).unsqueeze(1);
  }

  int64_t unit;
};

// It keeps where along the stack a feature lies. Its sizes are the unit and the number of cosines.
struct StackLayout : Sum {
  StackLayout(const AggregatorShape& shape, at::Generator& generator)
      : Sum({shape.series, (2 + shape.sizes.at(1)) * shape.width, shape.outputs, shape.sizes}, generator),
        cosines(shape.sizes.at(1)) {}

  [[nodiscard]] at::Tensor pooled(const at::Tensor& features, const Batch& batch) const override {
    return layout_of_stacks(features, batch, unit, cosines);
  }

  int64_t cosines;
};

struct MeanAndMax : Aggregator {
  MeanAndMax(const AggregatorShape& shape, at::Generator& generator)
      : Aggregator(shape, generator),
        maxima(register_module("maxima", std::make_shared<Reducing<max_by_stack>>(shape, generator))) {}

  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const Batch& batch) const override {
    return project(mean_by_stack(features, batch.owners, batch.depths)) + maxima->forward(features, batch);
  }

  std::shared_ptr<Aggregator> maxima;
};

}  // namespace

std::vector<AggregatorSpec> reducing_aggregators() {
  return {{"max", make_aggregator<Reducing<max_by_stack>>, {}, true},
          {"mean", make_aggregator<Reducing<mean_by_stack>>, {}, true},
          {"sum", make_aggregator<Sum>, {32}, true},
          {"mean-max", make_aggregator<MeanAndMax>},
          {"layout", make_aggregator<StackLayout>, {128, 5}, true}};
}

}  // namespace mri
