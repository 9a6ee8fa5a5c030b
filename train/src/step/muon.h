#pragma once

// Muon (Jordan and others, 2024): a step along the momentum, with all its singular values made about equal. Directions
// that gradients seldom take are then learned as soon as the others.

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

namespace mri {

/// Of a convolution, each [out, in, height, width].
struct MuonWeight {
  at::Tensor parameter, gradient, mean;
};

/// `matrix` with the same singular vectors, and singular values from about 0.7 to 1.2.
at::Tensor orthogonalised(const at::Tensor& matrix);

/// One step, of the size that AdamW's would have at this `rate`, with no read-back. Gradients are divided by any
/// `divisor`. Where `skipped` is 1, nothing changes.
void muon_update(const std::vector<MuonWeight>& weights, const at::Tensor& rate, double weight_decay,
                 const std::optional<at::Tensor>& divisor, const at::Tensor& skipped);

}  // namespace mri
