#include "models/internal/layers/dropping.h"

#include <ATen/ATen.h>

#include "mri/base/error.h"

namespace mri {

at::Tensor draw_gains(const Batch& batch, const at::Tensor& chances, Dropped what) {
  if (!batch.draws.defined()) throw Error("Dropout and stochastic depth need a batch with its draws.");
  constexpr int64_t all_bits = 0xffffffff;
  const at::Tensor places = 2 * at::arange(chances.size(0), batch.draws.options()) + static_cast<int>(what);
  // With a last row for filler. The hash keeps to 32 bits, so that no product overflows.
  at::Tensor bits = (at::constant_pad_nd(batch.draws, {0, 1}).unsqueeze(1) + places * 0x9e3779b9LL) & all_bits;
  for (int round = 0; round < 3; ++round) bits = ((bits ^ at::bitwise_right_shift(bits, 16)) * 0x45d9f3b) & all_bits;
  return ((bits.to(at::kFloat) >= chances * all_bits) / (1 - chances)).index_select(0, batch.owners);
}

at::Tensor with_gain(const at::Tensor& branch, const at::Tensor& gains, size_t block) {
  if (!gains.defined()) return branch;
  std::vector<int64_t> shape(branch.dim(), 1);
  shape[0] = -1;
  return branch * gains.select(1, static_cast<int64_t>(block)).to(branch.scalar_type()).view(shape);
}

}  // namespace mri
