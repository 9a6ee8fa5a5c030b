#include "models/src/fusion/device_unit.h"

#include <torch/csrc/autograd/custom_function.h>

#include <limits>

#include "device/internal/cuda/layer_job.h"

namespace mri {
namespace {

using cuda::LayerJob;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;
// A job counts its pixels in 32 bits, and cuDNN's fused operations their values.
constexpr int64_t most_counted = std::numeric_limits<int32_t>::max() / 2;
// Enough to keep the largest card's memory busy. More would only leave more parts of the bias's gradient to add up.
constexpr int most_threads = 1 << 18;
constexpr int places_a_thread = 8;

// All that both passes know besides tensors.
struct UnitPlan : torch::CustomClassHolder {
  Fusion fusion;
  ConvShape shape{};
  LayerJob job{};  // of the forward pass, without its pointers
  bool has_residual = false;
  bool for_backward = false;

  [[nodiscard]] bool pools() const { return job.kind == LayerJob::Kind::pool; }

  [[nodiscard]] LayerJob job_for(LayerJob::Kind kind) const {
    LayerJob planned = job;
    planned.kind = kind;
    planned.walkers =
        std::clamp(planned.places() / places_a_thread, 1, most_threads / (job.channels / LayerJob::group));
    return planned;
  }
};

// A view into a larger tensor may begin anywhere.
at::Tensor dense_map(const at::Tensor& map) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(map.const_data_ptr()) % 16 == 0;
  return is_aligned ? map.contiguous(channels_last) : map.clone(channels_last);
}

void* address_of(const at::Tensor& tensor) { return tensor.defined() ? tensor.data_ptr() : nullptr; }

// Undefined where cuDNN has no fast and safe operation for it.
at::Tensor fused_by_library(const UnitPlan& plan, const at::Tensor& input, const at::Tensor& weight,
                            const at::Tensor& bias, const at::Tensor& residual) {
  // The operation always adds a map. For want of one, libtorch gives it 0 times the output's uninitialised memory, but
  // 0 times NaN is NaN. A map of zeros would take as many passes over memory as our own kernel does.
  if (!residual.defined()) return {};
  const LayerJob& job = plan.job;
  const int64_t values = std::max(input.numel(), int64_t{job.places()} * job.channels);
  // With few input channels, as in a first layer, it is many times slower than a plain convolution.
  if (plan.fusion.convolve_and_rectify == nullptr || plan.pools() || !job.relu ||
      input.size(1) % LayerJob::group != 0 || values > most_counted)
    return {};
  return dense_map(plan.fusion.convolve_and_rectify(input, weight, bias.to(input.scalar_type()), residual,
                                                    plan.shape.stride, plan.shape.padding));
}

// The output, and the pool's taps if the backward pass will need them.
std::pair<at::Tensor, at::Tensor> fused_by_us(const UnitPlan& plan, const at::Tensor& input, const at::Tensor& weight,
                                              const at::Tensor& bias, const at::Tensor& residual) {
  const at::Tensor convolved = dense_map(at::conv2d(input, weight, {}, plan.shape.stride, plan.shape.padding));
  LayerJob job = plan.job_for(plan.job.kind);
  at::Tensor out = convolved;
  at::Tensor taps;
  if (plan.pools()) {
    out = at::empty({job.slices, job.channels, job.pooled_height, job.pooled_width}, out.options(), channels_last);
    if (plan.for_backward) taps = at::empty_like(out, at::kByte);
  }
  job.in = convolved.const_data_ptr();
  job.out = out.data_ptr();
  job.bias = bias.const_data_ptr<float>();
  job.residual = address_of(residual);
  job.taps = static_cast<uint8_t*>(address_of(taps));
  plan.fusion.run_job(job);
  return {out, taps};
}

struct FusedUnit : torch::autograd::Function<FusedUnit> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input, const at::Tensor& weight,
                            const at::Tensor& bias, const std::optional<at::Tensor>& shortcut,
                            const c10::intrusive_ptr<UnitPlan>& plan) {
    const at::Tensor residual = shortcut ? dense_map(*shortcut) : at::Tensor();
    at::Tensor out = fused_by_library(*plan, input, weight, bias, residual);
    at::Tensor taps;
    if (!out.defined()) std::tie(out, taps) = fused_by_us(*plan, input, weight, bias, residual);
    context->save_for_backward({input, weight, plan->job.relu && !plan->pools() ? out : at::Tensor(), taps});
    context->saved_data["plan"] = c10::IValue::make_capsule(plan);
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &input = saved[0], &weight = saved[1], &out = saved[2], &taps = saved[3];
    const auto plan = c10::static_intrusive_pointer_cast<UnitPlan>(context->saved_data["plan"].toCapsule());
    LayerJob job = plan->job_for(plan->pools() ? LayerJob::Kind::pool_gradient : LayerJob::Kind::activate_gradient);

    const at::Tensor gradient = dense_map(gradients[0]);
    const at::Tensor passed =
        job.relu ? at::empty({job.slices, job.channels, job.height, job.width}, gradient.options(), channels_last)
                 : gradient;
    const at::Tensor sums = at::empty({job.walkers, job.channels}, gradient.options().dtype(at::kFloat));
    job.in = gradient.const_data_ptr();
    job.out = passed.data_ptr();
    job.activated = address_of(out);
    job.taps = static_cast<uint8_t*>(address_of(taps));
    job.sums = sums.data_ptr<float>();
    plan->fusion.run_job(job);

    const ConvShape& shape = plan->shape;
    const auto [of_input, of_weight, none] = at::convolution_backward(
        passed, input, weight, std::nullopt, {shape.stride, shape.stride}, {shape.padding, shape.padding}, {1, 1},
        false, {0, 0}, 1, {context->needs_input_grad(0), context->needs_input_grad(1), false});
    return {of_input, of_weight, sums.sum(0), plan->has_residual ? passed : at::Tensor(), at::Tensor()};
  }
};

}  // namespace

bool can_fuse_on_device(const Fusion& fusion, const at::Tensor& input, const ConvShape& shape) {
  const at::ScalarType type = input.scalar_type();
  return fusion.run_job != nullptr && input.device().type() == fusion.device && shape.out % LayerJob::group == 0 &&
         fusion.checked_in.value_or(type) == type &&
         (type == at::kFloat || type == at::kBFloat16 || type == at::kHalf) && input.numel() > 0 &&
         input.size(0) * shape.output_side(input.size(2)) * shape.output_side(input.size(3)) <= most_counted;
}

at::Tensor fused_on_device(const Fusion& fusion, const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, const ConvShape& shape, const Activation& activation) {
  const auto plan = c10::make_intrusive<UnitPlan>();
  plan->fusion = fusion;
  plan->shape = shape;
  plan->has_residual = activation.residual.defined();
  plan->for_backward = at::GradMode::is_enabled();
  const int64_t height = shape.output_side(input.size(2));
  const int64_t width = shape.output_side(input.size(3));
  plan->job = {.kind = activation.pool ? LayerJob::Kind::pool : LayerJob::Kind::activate,
               .type = input.scalar_type() == at::kFloat  ? LayerJob::Type::fp32
                       : input.scalar_type() == at::kHalf ? LayerJob::Type::fp16
                                                          : LayerJob::Type::bf16,
               .slices = static_cast<int>(input.size(0)),
               .height = static_cast<int>(height),
               .width = static_cast<int>(width),
               .channels = static_cast<int>(shape.out),
               .relu = activation.relu,
               .pooled_height = static_cast<int>(Activation::pooled_side(height, activation.pool_padding)),
               .pooled_width = static_cast<int>(Activation::pooled_side(width, activation.pool_padding)),
               .padding = static_cast<int>(activation.pool_padding)};
  const c10::DeviceGuard guard(input.device());
  return FusedUnit::apply(input, weight, bias, activation.shortcut(), plan);
}

}  // namespace mri
