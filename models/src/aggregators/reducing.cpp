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

}  // namespace

std::vector<AggregatorSpec> reducing_aggregators() {
  return {{"max", make_aggregator<Reducing<max_by_stack>>}, {"mean", make_aggregator<Reducing<mean_by_stack>>}};
}

}  // namespace mri
