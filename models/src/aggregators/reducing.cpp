#include "models/internal/aggregators/aggregator.h"
#include "models/internal/layers/pooling.h"

namespace mri {
namespace {

template <auto Reduce>
struct Reducing : Aggregator {
  using Aggregator::Aggregator;

  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const Batch& batch) const override {
    return project(Reduce(features, batch.owners, batch.depths));
  }
};

// An integral over depth, so that thick slices and thin ones give the same amount. Its one size is its unit, in mm.
struct Sum : Aggregator {
  Sum(const AggregatorShape& shape, at::Generator& generator) : Aggregator(shape, generator), unit(shape.sizes.at(0)) {}

  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const Batch& batch) const override {
    return project(sum_by_stack(features, batch.owners, batch.depths) * (batch.slice_mm / unit).unsqueeze(1));
  }

  int64_t unit;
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
  return {{"max", make_aggregator<Reducing<max_by_stack>>},
          {"mean", make_aggregator<Reducing<mean_by_stack>>},
          {"sum", make_aggregator<Sum>, {32}},
          {"mean-max", make_aggregator<MeanAndMax>}};
}

}  // namespace mri
