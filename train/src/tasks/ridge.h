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

/// `design` is [exams, features], `targets` is [exams, targets] with NaN for unknown, and each of `blocks` holds
/// indices of features. Features are standardised. Each block gets its own ridge and strength for each target, and
/// these are blended with weights of 0 or more.
RidgeBlend fit_ridge(const at::Tensor& design, const std::vector<at::Tensor>& blocks, const at::Tensor& targets,
                     const std::vector<int>& patients);

}  // namespace mri
