#include "models/internal/fusion/fusion.h"

#include <ATen/CPUGeneratorImpl.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include <array>

#include "models/src/cpu/fused.h"

namespace mri {
namespace {

struct Probe {
  ConvShape shape;
  Activation activation;
  bool has_residual = false;
};

constexpr Fusion no_fusion{.layers = false, .pooling = false};

// A unit's output and gradients. Its sums are whole numbers and its bias a half more, so in any precision the same
// maxima win and the same ReLUs open.
std::vector<at::Tensor> results_of(const Probe& probe, const Fusion& fusion, const at::TensorOptions& options) {
  const auto restore =
      c10::make_scope_exit([before = std::exchange(current_fusion(), fusion)] { current_fusion() = before; });
  const at::AutoGradMode with_gradients(true);
  at::Generator generator = at::detail::createCPUGenerator(0);
  const auto small_numbers = [&](at::IntArrayRef sizes) { return at::randint(-1, 2, sizes, generator, at::kFloat); };
  const auto random_map = [&](int64_t channels, int64_t height, int64_t width) {
    return small_numbers({3, height, width, channels}).to(options).permute({0, 3, 1, 2});
  };
  const Unit unit{std::make_shared<Conv>(probe.shape, true, generator)};
  unit.conv->weight.detach().copy_(small_numbers(unit.conv->weight.sizes()));
  unit.conv->bias.detach().copy_(3 * small_numbers({probe.shape.out}) + 0.5);
  unit.conv->to(options.device());

  // Not square, so that rows and columns cannot be confused.
  std::vector inputs = {random_map(probe.shape.in, 18, 23).requires_grad_(), unit.conv->weight, unit.conv->bias};
  Activation activation = probe.activation;
  if (probe.has_residual)
    activation.residual = inputs.emplace_back(random_map(probe.shape.out, 18, 23).requires_grad_());
  const int64_t outputs = 3 * probe.shape.out * probe.shape.output_side(18) * probe.shape.output_side(23);
  fill_freed_memory(options.device(), outputs * static_cast<int64_t>(options.dtype().itemsize()));
  const at::Tensor out = unit(inputs.front(), activation);
  std::vector results = torch::autograd::grad({out}, inputs, {random_map(out.size(1), out.size(2), out.size(3))});
  results.push_back(out.detach());
  return results;
}

// How `fusion` goes wrong, or nothing.
std::string fault_of(const std::vector<Probe>& probes, const Fusion& fusion, const at::TensorOptions& options) {
  try {
    for (const Probe& probe : probes) {
      const std::vector<at::Tensor> expected = results_of(probe, no_fusion, options.dtype(at::kFloat));
      const std::vector<at::Tensor> actual = results_of(probe, fusion, options);
      for (size_t i = 0; i < expected.size(); ++i) {
        const auto gap = ((actual[i] - expected[i]).abs().max() / expected[i].abs().max()).item<double>();
        // Only a sum past 256 is rounded, and by under 0.4%.
        if (!(gap < 0.01)) return fmt::format("differs from libtorch's result by {:.0f}%", 100 * gap);
      }
    }
  } catch (const c10::Error& error) {
    return fmt::format("failed ({})", error.what_without_backtrace());
  }
  return {};
}

}  // namespace

Fusion& current_fusion() {
  thread_local Fusion fusion;
  return fusion;
}

void fill_freed_memory(at::Device device, int64_t bytes) {
  // Allocators hand out the gap that fits best, and there may be several.
  std::array<at::Tensor, 32> blocks;
  // With every bit set, a number of any floating type is NaN.
  for (at::Tensor& block : blocks) block = at::full({bytes}, 0xff, at::TensorOptions(device).dtype(at::kByte));
}

Fusion checked_fusion(Fusion wanted, at::Device device, at::ScalarType precision, Log& log) {
  const at::TensorOptions options = at::TensorOptions(device).dtype(precision);
  const std::vector<Probe> layers = {
      {{16, 16, 3, 1, 1}, {}, true}, {{16, 32, 3, 2, 1}, {}}, {{16, 32, 1, 2, 0}, {.relu = false}}};
  const std::vector<Probe> pools = {{{1, 16, 7, 2, 3}, {.pool = true, .pool_padding = 1}},
                                    {{1, 16, 5, 2, 2}, {.pool = true}}};
  if (wanted.run_job == nullptr && !cpu::can_fuse(at::empty({}, options), layers.front().shape)) return wanted;
  const auto passes = [&](std::string_view name, const std::vector<Probe>& probes, const Fusion& fusion) {
    const std::string fault = fault_of(probes, fusion, options);
    if (!fault.empty()) log.warn(fmt::format("{} {}. Going on with the plain path, which is slower.", name, fault));
    return fault.empty();
  };

  wanted.checked_in = precision;
  Fusion ours = wanted;
  ours.convolve_and_rectify = nullptr;
  wanted.pooling = wanted.pooling && passes("The fused bias, max pool and ReLU", pools, ours);
  wanted.layers = wanted.layers && passes("The fused bias, shortcut and ReLU", layers, ours);
  if (wanted.layers && wanted.convolve_and_rectify != nullptr && !passes("cuDNN's fused convolution", layers, wanted))
    wanted.convolve_and_rectify = nullptr;
  return wanted;
}

}  // namespace mri
