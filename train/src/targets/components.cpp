#include "train/src/targets/components.h"

#include <ATen/ATen.h>

namespace mri {
namespace {

// Union-find on all voxels at once: each root hooks onto the lowest root that it touches, and then all paths are
// shortened. Rounds grow with the logarithm of a piece's size, where spreading labels would take its length.
at::Tensor find_roots(int64_t count, const at::Tensor& from, const at::Tensor& to) {
  at::Tensor roots = at::arange(count, from.options());
  while (true) {
    const at::Tensor one = roots.index_select(0, from);
    const at::Tensor two = roots.index_select(0, to);
    if (one.equal(two)) return roots;
    at::Tensor hooked = roots.scatter_reduce(0, one.maximum(two), one.minimum(two), "amin");
    do {
      roots = hooked;
      hooked = roots.index_select(0, roots);
    } while (!hooked.equal(roots));
  }
}

}  // namespace

at::Tensor remove_small_components(const at::Tensor& classes, const at::Tensor& owners, const at::Tensor& least) {
  const at::Tensor marked = classes != 0;
  // From 1; the background shares the number 0.
  const at::Tensor numbers = marked.flatten().cumsum(0).view_as(classes) * marked;
  const at::Tensor kinds = classes + 256 * owners.view({-1, 1, 1});
  std::vector<at::Tensor> from;
  std::vector<at::Tensor> to;
  for (int64_t axis = 0; axis < 3; ++axis) {
    const at::Tensor joined = marked.slice(axis, 1) & (kinds.slice(axis, 1) == kinds.slice(axis, 0, -1));
    from.push_back(numbers.slice(axis, 0, -1).masked_select(joined));
    to.push_back(numbers.slice(axis, 1).masked_select(joined));
  }
  const at::Tensor roots = find_roots(numbers.max().item<int64_t>() + 1, at::cat(from), at::cat(to));
  const at::Tensor sizes = at::zeros_like(roots).index_add(0, roots, at::ones_like(roots)).index_select(0, roots);
  return classes * (sizes.take(numbers) >= least.view({-1, 1, 1}));
}

}  // namespace mri
