#pragma once

// Reductions from slices [n, width] to stacks [stacks, width], in float32. `owners` and `depths` are a Batch's. An
// empty stack gives 0.

#include <ATen/core/Tensor.h>

namespace mri {

at::Tensor sum_by_stack(const at::Tensor& values, const at::Tensor& owners, const at::Tensor& depths);
at::Tensor mean_by_stack(const at::Tensor& values, const at::Tensor& owners, const at::Tensor& depths);
at::Tensor max_by_stack(const at::Tensor& values, const at::Tensor& owners, const at::Tensor& depths);
/// [n, count]: at each slice, cosines of 0, 1, 2 and more half waves along its stack.
at::Tensor cosines_along_stacks(int64_t count, const at::Tensor& owners, const at::Tensor& depths);
/// [n, width]: each column sums to 1 within each stack.
at::Tensor softmax_within_stacks(const at::Tensor& scores, const at::Tensor& owners, const at::Tensor& depths);

}  // namespace mri
