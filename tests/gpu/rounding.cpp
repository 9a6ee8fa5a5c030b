#include "tests/gpu/rounding.h"

#include <ATen/ATen.h>
#include <ATen/ops/convolution_backward_native.h>
#include <ATen/ops/convolution_native.h>
#include <ATen/ops/linear_native.h>
#include <torch/library.h>

namespace mri::testing {
namespace {

using Sizes = at::IntArrayRef;

// In that type, and reversed along `axes` if asked.
at::Tensor arranged(const at::Tensor& tensor, at::ScalarType type, bool reverse = false, Sizes axes = {}) {
  if (!tensor.defined()) return tensor;
  return (reverse ? tensor.flip(axes) : tensor).to(type);
}

at::Tensor rounded_convolution(const at::Tensor& input, const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                               Sizes stride, Sizes padding, Sizes dilation, bool transposed, Sizes output_padding,
                               int64_t groups) {
  // Reversed channels would meet another group's weights.
  const bool reverse = reversed_sums().forward && groups == 1;
  return at::native::convolution(arranged(input, at::kFloat, reverse, 1), arranged(weight, at::kFloat, reverse, 1),
                                 arranged(bias.value_or(at::Tensor()), at::kFloat), stride, padding, dilation,
                                 transposed, output_padding, groups)
      .to(input.scalar_type());
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> rounded_convolution_backward(
    const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& weight, at::OptionalIntArrayRef bias_sizes,
    Sizes stride, Sizes padding, Sizes dilation, bool transposed, Sizes output_padding, int64_t groups,
    std::array<bool, 3> wanted) {
  const auto reversed = [reverse = reversed_sums().backward && groups == 1](const at::Tensor& tensor,
                                                                            at::ScalarType type, Sizes axes) {
    return arranged(tensor, type, reverse, axes);
  };
  // Its sums run over the slices and over the output's channels.
  const auto [of_input, of_weight, of_bias] = at::native::convolution_backward(
      reversed(gradient, at::kFloat, {0, 1}), reversed(input, at::kFloat, 0), reversed(weight, at::kFloat, 0),
      bias_sizes, stride, padding, dilation, transposed, output_padding, groups, wanted);
  const at::ScalarType type = input.scalar_type();
  return {reversed(of_input, type, 0), reversed(of_weight, type, 0), reversed(of_bias, type, 0)};
}

at::Tensor rounded_linear(const at::Tensor& input, const at::Tensor& weight, const std::optional<at::Tensor>& bias) {
  return at::native::linear(input.to(at::kFloat), weight.to(at::kFloat),
                            arranged(bias.value_or(at::Tensor()), at::kFloat))
      .to(input.scalar_type());
}

}  // namespace

ReversedSums& reversed_sums() {
  static ReversedSums sums;
  return sums;
}

TORCH_LIBRARY_IMPL(aten, CPU, library) {
  library.impl("convolution", rounded_convolution);
  library.impl("convolution_backward", rounded_convolution_backward);
}

TORCH_LIBRARY_IMPL(aten, AutogradCPU, library) { library.impl("linear", rounded_linear); }

}  // namespace mri::testing
