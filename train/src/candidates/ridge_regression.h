#pragma once

// Ridge regression on several blocks of features, with every choice made by leaving patients out.

#include <ATen/core/Tensor.h>

#include <vector>

namespace mri {

/// For some targets. All are float64, on the host.
struct RidgeBlend {
  at::Tensor weight;  ///< [targets, features], on the features as given
  at::Tensor bias;    ///< [targets]; the training exams' mean prediction is 0
  at::Tensor
      held_out;  ///< [exams, targets]: each exam's prediction by a fit without its patient; NaN where there is none
};

/// Indices of features. If they are [terms, features], it stands for their sums, and with `less` for their differences
/// from those.
struct RidgeBlock {
  at::Tensor features;
  at::Tensor less = {};
};

/// `design` is [exams, features], and `targets` is [exams, targets] with NaN for unknown. Features are standardised.
/// Each block gets its own ridge and strength for each target, and these are blended.
RidgeBlend fit_ridge(const at::Tensor& design, const std::vector<RidgeBlock>& blocks, const at::Tensor& targets,
                     const std::vector<int>& patients);

/// For [candidates, exams] held-out predictions of a centred target: shares of 0 or more, which add up to 1.
at::Tensor blending_weights(const at::Tensor& predictions, const at::Tensor& target);

}  // namespace mri
