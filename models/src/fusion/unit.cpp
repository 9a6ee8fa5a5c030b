// A Unit's forward pass, by the fastest way that is allowed.

#include "models/src/cpu/fused.h"
#include "models/src/fusion/device_unit.h"

namespace mri {
namespace {

at::Tensor finish(at::Tensor values, const Activation& activation) {
  if (activation.residual.defined()) values = values + activation.residual;
  // Pooling commutes with ReLU, which then has a quarter of the values to pass over.
  if (activation.pool) {
    return at::max_pool2d(values, Activation::pool_kernel, Activation::pool_stride, activation.pool_padding).relu();
  }
  return activation.relu ? values.relu_() : values;
}

int64_t values_per_channel(const at::Tensor& input, const ConvShape& shape) {
  return input.size(0) * shape.output_side(input.size(2)) * shape.output_side(input.size(3));
}

}  // namespace

at::Tensor Unit::operator()(const at::Tensor& input, const Activation& activation) const {
  const ConvShape& shape = conv->shape;
  at::Tensor weight = conv->weight;
  at::Tensor bias = conv->bias;
  // Three equal channels through three kernels are one channel through their sum.
  if (input.size(1) == 1 && shape.in > 1) weight = weight.sum(1, /*keepdim=*/true);

  // A single value has no variance to normalise by.
  const bool live = norm && norm->is_live() && values_per_channel(input, shape) > 1;
  if (live) {
    norm->num_batches_tracked.add_(1);
  } else if (norm) {
    const at::Tensor gain = norm->weight * (norm->running_var + BatchNorm::epsilon).rsqrt();
    weight = weight * gain.view({-1, 1, 1, 1});
    bias = norm->bias - norm->running_mean * gain;
  }
  weight = weight.to(input.scalar_type());

  const Fusion& fusion = current_fusion();
  const bool fuses = activation.pool ? fusion.pooling : fusion.layers;
  if (fuses && !live && can_fuse_on_device(fusion, input, shape))
    return fused_on_device(fusion, input, weight, bias, shape, activation);
  if (fuses && cpu::can_fuse(input, shape)) {
    // Max pooling and ReLU leave most gradients exactly zero, unless live statistics spread them out again.
    const at::Tensor convolved = cpu::convolve(input, weight, shape, /*maybe_sparse=*/!live);
    return live ? cpu::normalise_and_activate(convolved, *norm, activation)
                : cpu::shift_and_activate(convolved, bias, activation);
  }
  if (!live)
    return finish(at::conv2d(input, weight, bias.to(input.scalar_type()), shape.stride, shape.padding), activation);
  return finish(at::batch_norm(at::conv2d(input, weight, {}, shape.stride, shape.padding), norm->weight, norm->bias,
                               norm->running_mean, norm->running_var, /*training=*/true, BatchNorm::momentum,
                               BatchNorm::epsilon, /*cudnn_enabled=*/true),
                activation);
}

}  // namespace mri
