#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/src/cpu/fused.h"
#include "models/src/cpu/sparse_gradient.h"

namespace mri::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The share of nonzero gradients below which visiting them beats the dense pass. It is a rule, not a timing, so that
// a run repeats. Our kernel is AVX2 in float; the dense one doubles its rate with AVX-512 and again with bf16.
double break_even_density(at::ScalarType precision) {
  if (!__builtin_cpu_supports("avx512f")) return 0.25;
  return precision == at::kFloat ? 0.1 : 0.04;
}

// From a few slices: a wrong guess costs only time.
double density_of(const at::Tensor& gradient) {
  const at::Tensor sample = gradient.slice(0, 0, gradient.size(0), (gradient.size(0) + 15) / 16);
  return sample.count_nonzero().item<double>() / static_cast<double>(sample.numel());
}

variable_list sparse_backward(const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& weight,
                              int64_t padding) {
  const at::Tensor kernels = weight.to(at::kFloat).contiguous(channels_last);
  const at::Tensor of_input = at::empty(input.sizes(), input.options(), channels_last);
  const int64_t slices = input.size(0);
  const int64_t parts = std::min<int64_t>(at::get_num_threads(), slices);
  const at::Tensor of_weight = at::zeros({parts, weight.size(0), weight.size(2), weight.size(3), weight.size(1)});
  const auto run = [&]<class T>(T /*type*/) {
    const auto of = [&](const at::Tensor& tensor, int64_t slice) {
      return static_cast<T*>(tensor.data_ptr()) + slice * (tensor.numel() / slices);
    };
    at::parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
      SparseGradient backward({input.size(2), input.size(3), input.size(1)}, weight.size(0), weight.size(2), padding);
      for (int64_t part = first; part < last; ++part) {
        for (int64_t slice = part; slice < slices; slice += parts) {
          backward(of(gradient, slice), of(input, slice), kernels.const_data_ptr<float>(), of(of_input, slice),
                   of_weight.data_ptr<float>() + part * weight.numel());
        }
      }
    });
  };
  if (input.scalar_type() == at::kFloat) {
    run(float{});
  } else {
    run(at::BFloat16{});
  }
  return {of_input, of_weight.sum(0).permute({0, 3, 1, 2}).to(weight.scalar_type()), at::Tensor()};
}

struct SparseConvolution : torch::autograd::Function<SparseConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input, const at::Tensor& weight,
                            int64_t padding) {
    context->save_for_backward({input, weight});
    context->saved_data["padding"] = padding;
    return at::conv2d(input, weight, {}, 1, padding);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const int64_t padding = context->saved_data["padding"].toInt();
    const at::Tensor gradient = gradients[0].contiguous(channels_last);
    if (density_of(gradient) < break_even_density(gradient.scalar_type())) {
      return sparse_backward(gradient, saved[0].contiguous(channels_last), saved[1], padding);
    }
    const auto dense = at::convolution_backward(gradient, saved[0], saved[1], std::nullopt, {1, 1}, {padding, padding},
                                                {1, 1}, false, {0, 0}, 1, {true, true, false});
    return {std::get<0>(dense), std::get<1>(dense), at::Tensor()};
  }
};

}  // namespace

at::Tensor convolve_for_sparse_gradient(const at::Tensor& input, const at::Tensor& weight, const ConvShape& shape) {
  if (shape.stride != 1 || input.size(1) % term_width != 0)
    return at::conv2d(input, weight, {}, shape.stride, shape.padding);
  return SparseConvolution::apply(input, weight, shape.padding);
}

}  // namespace mri::cpu
