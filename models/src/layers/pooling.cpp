#include "mri/models/pooling.h"

#include <ATen/ATen.h>

#include <limits>
#include <numbers>

namespace mri {
namespace {

// These two have a last row that gathers filler.

at::Tensor all_sums(const at::Tensor& values, const at::Tensor& owners, int64_t stacks) {
  return at::zeros({stacks + 1, values.size(1)}, values.options()).index_add(0, owners, values);
}

at::Tensor all_maxima(const at::Tensor& values, const at::Tensor& owners, int64_t stacks) {
  // Starting from 0 would make the start tie with a feature of 0, and take a share of its gradient.
  const at::Tensor lowest =
      at::full({stacks + 1, values.size(1)}, std::numeric_limits<float>::lowest(), values.options());
  return lowest.scatter_reduce(0, owners.unsqueeze(1).expand_as(values), values, "amax");
}

}  // namespace

at::Tensor sum_by_stack(const at::Tensor& values, const at::Tensor& owners, const at::Tensor& depths) {
  return all_sums(values, owners, depths.size(0)).narrow(0, 0, depths.size(0));
}

at::Tensor mean_by_stack(const at::Tensor& values, const at::Tensor& owners, const at::Tensor& depths) {
  return sum_by_stack(values, owners, depths) / depths.unsqueeze(1).clamp_min(1);
}

at::Tensor max_by_stack(const at::Tensor& values, const at::Tensor& owners, const at::Tensor& depths) {
  return all_maxima(values, owners, depths.size(0))
      .narrow(0, 0, depths.size(0))
      .masked_fill(depths.unsqueeze(1) == 0, 0);
}

at::Tensor cosines_along_stacks(int64_t count, const at::Tensor& owners, const at::Tensor& depths) {
  const at::Tensor with_filler = at::constant_pad_nd(depths, {0, 1}, 1);
  const at::Tensor index =
      at::arange(owners.size(0), owners.options()) - (with_filler.cumsum(0) - with_filler).index_select(0, owners);
  const at::Tensor angle = (index + 0.5) * std::numbers::pi / with_filler.index_select(0, owners);
  return (angle.unsqueeze(1) * at::arange(count, angle.options())).cos();
}

at::Tensor softmax_within_stacks(const at::Tensor& scores, const at::Tensor& owners, const at::Tensor& depths) {
  const at::Tensor raised =
      (scores - all_maxima(scores.detach(), owners, depths.size(0)).index_select(0, owners)).exp();
  return raised / all_sums(raised, owners, depths.size(0)).index_select(0, owners);
}

}  // namespace mri
