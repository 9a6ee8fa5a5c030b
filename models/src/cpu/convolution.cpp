#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include <numeric>

#include "models/src/cpu/fused.h"
#include "models/src/cpu/sparse_gradient.h"
#include "models/src/cpu/weight_gradient.h"

namespace mri::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The operands of a backward pass, all channels-last.
struct Backward {
  at::Tensor gradient, input, weight;
  int64_t stride, padding;
};

// Which pass runs is decided by rules, not by timing, so that a run repeats.

bool has_avx512_for(at::ScalarType precision) {
  return __builtin_cpu_supports("avx512bw") && (precision == at::kFloat || __builtin_cpu_supports("avx512bf16"));
}

// There oneDNN has matrix units, which no vector code can match.
bool has_amx_for(at::ScalarType precision) { return precision == at::kBFloat16 && __builtin_cpu_supports("amx-bf16"); }

// Without AVX-512, libtorch's bfloat16 convolution is slow, and rounds its sums after every slice.
at::Tensor operand(const at::Tensor& values) {
  return __builtin_cpu_supports("avx512bw") ? values : values.to(at::kFloat);
}

// The share of nonzero gradients below which visiting them beats the dense pass. On Zen 4 the two meet at 0.2 to 0.3.
// In float our kernel is AVX2, which other CPUs run at half the rate of AVX-512.
double break_even_density(at::ScalarType precision) {
  if (!__builtin_cpu_supports("avx512f")) return 0.25;
  if (has_amx_for(precision)) return 0.04;
  return precision == at::kFloat ? 0.15 : 0.2;
}

// From a few pixels of a few slices: a wrong guess costs only time.
double density_of(const at::Tensor& gradient) {
  const at::Tensor sample = gradient.slice(0, 0, gradient.size(0), (gradient.size(0) + 15) / 16)
                                .slice(2, 0, std::nullopt, (gradient.size(2) + 6) / 7)
                                .slice(3, 0, std::nullopt, (gradient.size(3) + 6) / 7);
  return sample.count_nonzero().item<double>() / static_cast<double>(sample.numel());
}

// Every thread has buffers of its own, which add up with many threads or large slices. oneDNN shares out its work more
// finely, so past this it takes over.
constexpr int64_t most_scratch_bytes = int64_t{128} << 20;

int64_t slice_size(const at::Tensor& maps) { return maps.numel() / maps.size(0); }

int64_t sparse_parts(const Backward& pass) { return std::min<int64_t>(at::get_num_threads(), pass.input.size(0)); }

bool suits_sparse_backward(const Backward& pass) {
  const int64_t part_bytes = 4 * pass.weight.numel() + 8 * slice_size(pass.input) + 12 * slice_size(pass.gradient);
  return pass.stride == 1 && pass.input.size(1) % term_width == 0 &&
         sparse_parts(pass) * part_bytes <= most_scratch_bytes &&
         density_of(pass.gradient) < break_even_density(pass.input.scalar_type());
}

// A job is a panel of channels over a part of the slices. These are the fewest parts that give every thread the same
// number of jobs.
int64_t dense_parts(const Backward& pass) {
  return at::get_num_threads() / std::gcd(at::get_num_threads(), pass.weight.size(0) / panel_channels);
}

bool suits_weight_gradient(const Backward& pass) {
  const at::ScalarType precision = pass.input.scalar_type();
  const bool has_kernel = precision == at::kFloat || (has_avx512_for(precision) && !has_amx_for(precision));
  if (!has_kernel || pass.weight.size(0) % panel_channels != 0) return false;
  const int64_t thread_bytes = 4 * (slice_size(pass.input) + panel_channels * slice_size(pass.weight));
  return dense_parts(pass) <= pass.input.size(0) &&
         4 * dense_parts(pass) * pass.weight.numel() + at::get_num_threads() * thread_bytes <= most_scratch_bytes;
}

template <class T>
T* values_at(const at::Tensor& tensor, int64_t index) {
  return static_cast<T*>(tensor.data_ptr()) + index * slice_size(tensor);
}

// Each part of the slices has sums of its own.
at::Tensor empty_parts(const at::Tensor& weight, int64_t parts) {
  return at::empty({parts, weight.size(0), weight.size(2), weight.size(3), weight.size(1)});
}

at::Tensor sum_of_parts(const at::Tensor& parts, at::ScalarType precision) {
  return (parts.size(0) == 1 ? parts[0] : parts.sum(0)).permute({0, 3, 1, 2}).to(precision);
}

template <class T>
variable_list sparse_backward(const Backward& pass) {
  const at::ScalarType type = std::is_same_v<T, float> ? at::kFloat : at::kBFloat16;
  const at::Tensor gradient = pass.gradient.to(type);
  const at::Tensor input = pass.input.to(type);
  const at::Tensor weight = pass.weight.to(type).contiguous(channels_last);
  const at::Tensor of_input = at::empty(input.sizes(), input.options(), channels_last);
  const int64_t parts = sparse_parts(pass);
  const at::Tensor of_weight = empty_parts(weight, parts).zero_();
  at::parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    SparseGradient<T> backward(shape_of(input.sizes()), weight.size(0), weight.size(2), pass.padding);
    for (int64_t part = first; part < last; ++part) {
      for (int64_t slice = part; slice < input.size(0); slice += parts) {
        backward(values_at<T>(gradient, slice), values_at<T>(input, slice), values_at<T>(weight, 0),
                 values_at<T>(of_input, slice), values_at<float>(of_weight, part));
      }
    }
  });
  return {of_input.to(pass.input.scalar_type()), sum_of_parts(of_weight, pass.weight.scalar_type())};
}

// Under max pooling over slices, one that wins no feature has none.
template <class T>
std::vector<int64_t> slices_with_gradient(const at::Tensor& gradient) {
  std::vector<int64_t> slices;
  for (int64_t slice = 0; slice < gradient.size(0); ++slice) {
    if (std::any_of(values_at<T>(gradient, slice), values_at<T>(gradient, slice + 1),
                    [](T value) { return value != 0; }))
      slices.push_back(slice);
  }
  return slices;
}

template <class Lanes>
at::Tensor weight_gradient_with(const Backward& pass) {
  using T = Lanes::Value;
  const std::vector<int64_t> slices = slices_with_gradient<T>(pass.gradient);
  const int64_t panels = pass.weight.size(0) / panel_channels;
  const int64_t parts = dense_parts(pass);
  const at::Tensor of_weight = empty_parts(pass.weight, parts);
  at::parallel_for(0, parts * panels, 1, [&](int64_t first, int64_t last) {
    WeightGradient<Lanes> backward(shape_of(pass.input.sizes()), shape_of(pass.gradient.sizes()), pass.weight.size(2),
                                   pass.stride, pass.padding);
    const auto start_of = [&](int64_t part) { return slices.begin() + std::ssize(slices) * part / parts; };
    for (int64_t job = first; job < last; ++job) {
      backward(values_at<T>(pass.gradient, 0) + job % panels * panel_channels, values_at<T>(pass.input, 0),
               {start_of(job / panels), start_of(job / panels + 1)},
               of_weight.data_ptr<float>() + job * (pass.weight.numel() / panels));
    }
  });
  return sum_of_parts(of_weight, pass.weight.scalar_type());
}

at::Tensor weight_gradient(const Backward& pass) {
  if (pass.input.scalar_type() == at::kBFloat16) return weight_gradient_with<Avx512Lanes<uint16_t>>(pass);
  if (has_avx512_for(at::kFloat)) return weight_gradient_with<Avx512Lanes<float>>(pass);
  return weight_gradient_with<Avx2Lanes>(pass);
}

variable_list dense_backward(const Backward& pass, bool for_input, bool for_weight) {
  const bool ours = for_weight && suits_weight_gradient(pass);
  at::Tensor of_input;
  at::Tensor of_weight;
  if (for_input || !ours) {
    std::tie(of_input, of_weight, std::ignore) = at::convolution_backward(
        pass.gradient, pass.input, pass.weight, std::nullopt, {pass.stride, pass.stride}, {pass.padding, pass.padding},
        {1, 1}, false, {0, 0}, 1, {for_input, for_weight && !ours, false});
  }
  if (ours) of_weight = weight_gradient(pass);
  return {of_input, of_weight};
}

struct Convolution : torch::autograd::Function<Convolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input, const at::Tensor& weight,
                            const ConvShape& shape, bool maybe_sparse) {
    context->save_for_backward({input, weight});
    context->saved_data["stride"] = shape.stride;
    context->saved_data["padding"] = shape.padding;
    context->saved_data["maybe_sparse"] = maybe_sparse;
    return at::conv2d(operand(input), operand(weight), {}, shape.stride, shape.padding).to(input.scalar_type());
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const Backward pass{operand(gradients[0]).contiguous(channels_last), operand(saved[0]).contiguous(channels_last),
                        operand(saved[1]), context->saved_data["stride"].toInt(),
                        context->saved_data["padding"].toInt()};
    const at::ScalarType precision = pass.input.scalar_type();
    const bool for_input = context->needs_input_grad(0);
    const bool for_weight = context->needs_input_grad(1);
    variable_list results;
    if (!(for_input && for_weight && context->saved_data["maybe_sparse"].toBool() && suits_sparse_backward(pass))) {
      results = dense_backward(pass, for_input, for_weight);
    } else if (precision == at::kBFloat16 && has_avx512_for(precision)) {
      results = sparse_backward<uint16_t>(pass);
    } else {
      results = sparse_backward<float>(pass);
    }
    results.resize(4);  // one for each argument of forward()
    return results;
  }
};

}  // namespace

at::Tensor convolve(const at::Tensor& input, const at::Tensor& weight, const ConvShape& shape, bool maybe_sparse) {
  return Convolution::apply(input, weight, shape, maybe_sparse);
}

}  // namespace mri::cpu
