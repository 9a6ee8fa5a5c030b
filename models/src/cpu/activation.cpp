#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/src/cpu/fused.h"
#include "models/src/cpu/kernels.h"

namespace mri::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Calls work(kernels, of) for each slice in parallel, where of(tensor) points to that slice's part of a tensor.
template <class Work>
void for_each_slice(const at::Tensor& like, Work work) {
  const auto run = [&]<class T>(Kernels<T> kernels) {
    at::parallel_for(0, like.size(0), 1, [&](int64_t first, int64_t last) {
      for (int64_t slice = first; slice < last; ++slice) {
        work(kernels, [slice]<class Element = T>(const at::Tensor& tensor, Element /*type*/ = {}) {
          return tensor.defined() ? static_cast<Element*>(tensor.data_ptr()) + slice * (tensor.numel() / tensor.size(0))
                                  : nullptr;
        });
      }
    });
  };
  if (like.scalar_type() == at::kFloat) {
    run(Kernels<float>{});
  } else {
    run(Kernels<uint16_t>{});
  }
}

PoolShape pool_shape(at::IntArrayRef sizes, int64_t padding) {
  return {shape_of(sizes), Activation::pooled_side(sizes[2], padding), Activation::pooled_side(sizes[3], padding),
          padding};
}

const float* floats(const at::Tensor& tensor) { return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr; }

// Two sums for each slice and channel. Adding the slices up afterwards makes the result the same on any threads.
at::Tensor empty_sums(const at::Tensor& map) { return at::zeros({map.size(0), 2, map.size(1)}, at::kDouble); }

struct Statistics {
  at::Tensor mean, inverse_deviation;
};

Statistics measure(const at::Tensor& x, const BatchNorm& norm) {
  const at::Tensor sums = empty_sums(x);
  for_each_slice(x,
                 [&](auto kernels, auto of) { kernels.add_moments(of(x), shape_of(x.sizes()), of(sums, double{})); });
  const auto count = static_cast<double>(x.size(0) * x.size(2) * x.size(3));
  const at::Tensor moments = sums.sum(0) / count;
  const at::Tensor variance = (moments[1] - moments[0].square()).clamp_min(0);
  const at::Tensor mean = moments[0].to(at::kFloat);
  norm.running_mean.lerp_(mean, BatchNorm::momentum);
  norm.running_var.lerp_((variance * (count / (count - 1))).to(at::kFloat), BatchNorm::momentum);
  return {mean, (variance + BatchNorm::epsilon).rsqrt().to(at::kFloat)};
}

struct Settings {
  const BatchNorm* norm;  // null: only add the bias
  const Activation* activation;
  bool for_backward;
};

struct FusedActivation : torch::autograd::Function<FusedActivation> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& convolved, const at::Tensor& bias,
                            const std::optional<at::Tensor>& weight, const std::optional<at::Tensor>& shortcut,
                            const Settings& settings) {
    const Activation& activation = *settings.activation;
    const bool live = settings.norm != nullptr;
    const at::Tensor x = convolved.contiguous(channels_last);
    const at::Tensor residual = shortcut ? shortcut->contiguous(channels_last) : at::Tensor();
    const Statistics statistics = live ? measure(x, *settings.norm) : Statistics{};
    const at::Tensor scale = live ? *weight * statistics.inverse_deviation : at::ones_like(bias);
    const at::Tensor shift = live ? bias - statistics.mean * scale : bias.contiguous();

    at::Tensor out;
    at::Tensor taps;
    at::Tensor picked;
    if (activation.pool) {
      const PoolShape shape = pool_shape(x.sizes(), activation.pool_padding);
      out = at::empty({x.size(0), x.size(1), shape.height, shape.width}, x.options(), channels_last);
      if (settings.for_backward) taps = at::empty_like(out, at::kByte);
      if (settings.for_backward && live) picked = at::empty_like(out);
      for_each_slice(x, [&](auto kernels, auto of) {
        kernels.activate_and_pool(of(x), shape, floats(scale), floats(shift), of(out), of(taps, uint8_t{}), of(picked));
      });
    } else {
      out = at::empty(x.sizes(), x.options(), channels_last);
      for_each_slice(x, [&](auto kernels, auto of) {
        kernels.activate(of(x), shape_of(x.sizes()), floats(scale), floats(shift), of(residual), activation.relu,
                         of(out));
      });
    }
    context->save_for_backward({live ? x : at::Tensor(), activation.relu ? out : at::Tensor(), taps, picked, scale,
                                statistics.mean, statistics.inverse_deviation});
    context->saved_data["sizes"] = x.sizes();
    context->saved_data["padding"] = activation.pool_padding;
    context->saved_data["residual"] = residual.defined();
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &out = saved[1], &taps = saved[2], &picked = saved[3], &scale = saved[4];
    const at::Tensor &mean = saved[5], &inverse_deviation = saved[6];
    const std::vector<int64_t> sizes = context->saved_data["sizes"].toIntVector();
    const bool live = x.defined();
    const bool pooled = taps.defined();
    const bool has_residual = context->saved_data["residual"].toBool();
    const at::Tensor gradient = gradients[0].contiguous(channels_last);

    // `passed` is the gradient behind the ReLU. It is stored only where something needs it whole.
    const at::Tensor passed = !live || pooled || has_residual ? at::empty_like(gradient) : at::Tensor();
    const at::Tensor slice_sums = empty_sums(gradient);
    for_each_slice(gradient, [&](auto kernels, auto of) {
      kernels.add_gradient_sums(of(gradient), of(out), of(pooled ? picked : x), floats(mean),
                                shape_of(gradient.sizes()), of(slice_sums, double{}), of(passed));
    });
    const at::Tensor sums = slice_sums.sum(0).to(at::kFloat);
    const at::Tensor of_bias = sums[0];

    at::Tensor of_weight;
    at::Tensor of_input;
    at::Tensor constant;
    if (live) {
      const auto count = static_cast<double>(sizes[0] * sizes[2] * sizes[3]);
      of_weight = sums[1] * inverse_deviation;
      of_input = -scale * inverse_deviation * of_weight / count;
      constant = -scale * of_bias / count - of_input * mean;
    }
    const GradientTerms terms{floats(scale), floats(of_input), floats(constant)};
    const at::Tensor result = live || pooled ? at::empty(sizes, gradient.options(), channels_last) : passed;
    if (pooled) {
      const PoolShape shape = pool_shape(sizes, context->saved_data["padding"].toInt());
      for_each_slice(gradient, [&](auto kernels, auto of) {
        kernels.unpool_gradient(of(passed), of(taps, uint8_t{}), of(x), shape, terms, of(result));
      });
    } else if (live) {
      const at::Tensor mask = has_residual ? at::Tensor() : out;
      for_each_slice(gradient, [&](auto kernels, auto of) {
        kernels.input_gradient(of(has_residual ? passed : gradient), of(mask), of(x), shape_of(sizes), terms,
                               of(result));
      });
    }
    return {result, of_bias, of_weight, has_residual ? passed : at::Tensor(), at::Tensor()};
  }
};

}  // namespace

bool can_fuse(const at::Tensor& input, const ConvShape& shape) {
  return input.is_cpu() && (input.scalar_type() == at::kFloat || input.scalar_type() == at::kBFloat16) &&
         shape.out % lanes == 0 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

at::Tensor normalise_and_activate(const at::Tensor& convolved, const BatchNorm& norm, const Activation& activation) {
  return FusedActivation::apply(convolved, norm.bias, std::optional(norm.weight), activation.shortcut(),
                                Settings{&norm, &activation, at::GradMode::is_enabled()});
}

at::Tensor shift_and_activate(const at::Tensor& convolved, const at::Tensor& bias, const Activation& activation) {
  return FusedActivation::apply(convolved, bias, std::optional<at::Tensor>(), activation.shortcut(),
                                Settings{nullptr, &activation, at::GradMode::is_enabled()});
}

}  // namespace mri::cpu
