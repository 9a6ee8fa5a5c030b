#include "models/internal/layers/neighbours.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

namespace mri {
namespace {

// One pass each way, where autograd's own slices, masks and joins would take several. Both work on [n, h, w, channels].
struct Neighbours : torch::autograd::Function<Neighbours> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& pixels,
                            const at::Tensor& joined) {
    context->save_for_backward({joined});
    const int64_t pairs = joined.size(0), reach = pixels.size(0) - pairs;
    const at::Tensor all =
        at::empty({pixels.size(0), pixels.size(1), pixels.size(2), 3 * pixels.size(3)}, pixels.options());
    const std::vector<at::Tensor> parts = all.chunk(3, 3);
    at::Tensor before = parts[0].narrow(0, reach, pairs), after = parts[2].narrow(0, 0, pairs);
    parts[0].narrow(0, 0, reach).zero_();
    at::mul_out(before, pixels.narrow(0, 0, pairs), joined);
    parts[1].copy_(pixels);
    at::mul_out(after, pixels.narrow(0, reach, pairs), joined);
    parts[2].narrow(0, pairs, reach).zero_();
    return all;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& gradients) {
    const at::Tensor joined = context->get_saved_variables()[0];
    const std::vector<at::Tensor> parts = gradients[0].chunk(3, 3);
    const int64_t pairs = joined.size(0), reach = parts[0].size(0) - pairs;
    const at::Tensor sum = parts[1].clone(at::MemoryFormat::Contiguous);
    sum.narrow(0, 0, pairs).addcmul_(parts[0].narrow(0, reach, pairs), joined);
    sum.narrow(0, reach, pairs).addcmul_(parts[2].narrow(0, 0, pairs), joined);
    return {sum, at::Tensor()};
  }
};

}  // namespace

at::Tensor between_neighbours(const at::Tensor& maps, const at::Tensor& owners, int64_t reach) {
  const int64_t pairs = std::max<int64_t>(0, maps.size(0) - reach);
  const at::Tensor joined = owners.narrow(0, 0, pairs) == owners.narrow(0, maps.size(0) - pairs, pairs);
  return Neighbours::apply(maps.permute({0, 2, 3, 1}), joined.to(maps.scalar_type()).view({pairs, 1, 1, 1}))
      .permute({0, 3, 1, 2});
}

}  // namespace mri
