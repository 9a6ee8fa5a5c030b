// An aggregator: the root of the mean square over a stack's slices.

#include "mri/models/aggregator.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

struct RootMeanSquare : Aggregator {
  using Aggregator::Aggregator;

  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const Batch& batch) const override {
    return project((mean_by_stack(features.square(), batch.owners, batch.depths) + 1e-12).sqrt());
  }
};

[[maybe_unused]] const bool aggregator_added = aggregators().add({"rms", make_aggregator<RootMeanSquare>});

}  // namespace
}  // namespace mri
