#pragma once

#include "mri/batching/batch.h"
#include "mri/models/aggregators.h"
#include "mri/models/linear.h"

namespace mri {

/// From the features of slices to the outputs of exams. It is itself the last, linear layer, on the series side by
/// side.
struct Aggregator : Linear {
  // Pooled features are all positive, so a layer of the usual scale would start with confident, arbitrary logits.
  Aggregator(const AggregatorShape& shape, at::Generator& generator)
      : Linear(shape.series * shape.width, shape.outputs, generator, 0.1) {}

  /// From [slices, width] to [slots, outputs], for a batch without blanks. No exam may depend on another, or on filler.
  [[nodiscard]] virtual at::Tensor forward(const at::Tensor& features, const Batch& batch) const = 0;

  /// [stacks, any], which project() turns into the outputs. Undefined unless AggregatorSpec::is_linear.
  [[nodiscard]] virtual at::Tensor pooled(const at::Tensor& /*features*/, const Batch& /*batch*/) const { return {}; }

  /// The linear layer on [stacks, width] pooled features.
  [[nodiscard]] at::Tensor project(const at::Tensor& pooled) const {
    return (*this)(pooled.reshape({-1, weight.size(1)}));
  }
};

}  // namespace mri
