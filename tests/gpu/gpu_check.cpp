// Holds the CUDA path against the CPU's. It needs no test framework, so that it builds on a machine without one.
//
//   gpu_check SCRATCH DEVICE [PART...]      with DEVICE cpu, it rehearses all that needs no GPU
//
// A part is an encoder's name, `kernels`, `masks`, `faults` or `extensions`; the default is all of them.

#include <ATen/CPUGeneratorImpl.h>
#include <fmt/ranges.h>

#include <ranges>

#include "batching/src/render/render.h"
#include "mri/models/classifier.h"
#include "mri/models/encoders.h"
#include "mri/train/fit.h"
#include "tests/gpu/training.h"
#include "tests/support/gpu_on_host.h"
#include "tests/support/noise_exams.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

std::vector<at::ScalarType> precisions_of(at::Device device) {
  if (device.is_cuda() && !cuda::card(device).has_bf16) return {at::kFloat, at::kHalf};
  return {at::kFloat, at::kBFloat16, at::kHalf};
}

// cuDNN chooses its kernels by the shape, so those of a real step are not those of a run's first check.
std::string check_after_nan(at::Device device, at::ScalarType precision) {
  const Machine machine = machine_under_test(device, precision);
  const at::NoGradGuard no_grad;
  Classifier model({.encoder = "resnet18", .freeze_norm = true}, 1, {{"x"}}, 0);
  model.to(device);
  const int64_t count = device.is_cuda() ? 64 : 1;
  at::Generator generator = at::detail::createCPUGenerator(0);
  const at::Tensor slices = at::randn({count, 224, 224, 1}, generator).to(device).permute({0, 3, 1, 2});
  const auto maps_with = [&](const Fusion& fusion, at::ScalarType type) {
    const auto restore = use_fusion(fusion);
    fill_freed_memory(device, count * 64 * 56 * 56 * 4);  // the maps of its first block
    return model.encoder().forward(slices.to(type), {});
  };
  const at::Tensor expected = maps_with({.layers = false, .pooling = false}, at::kFloat);
  const double gap = relative_gap(maps_with(machine.fusion, precision), expected);
  const std::string figure = fmt::format("maps {:.1e}", gap);
  return gap < (precision == at::kFloat ? 1e-3 : 0.1) ? figure : throw Error(figure);
}

void check_kernels(CheckList& list, at::Device device) {
  StrictLog log;
  for (const at::ScalarType precision : precisions_of(device)) {
    list.check(fmt::format("fused layers, {}", c10::toString(precision)), [&] {
      machine_under_test(device, precision);
      return "agree with the plain operations";
    });
    list.check(fmt::format("ResNet-18 at full size, with NaN in freed memory, {}", c10::toString(precision)),
               [&] { return check_after_nan(device, precision); });
    for (const at::ScalarType stored : {at::kByte, at::kShort}) {
      list.check(fmt::format("input kernel, {} to {}", c10::toString(stored), c10::toString(precision)), [&] {
        checked_render(fused_render(device), at::TensorOptions(device).dtype(stored), 224, precision, log);
        return "agrees with grid_sample";
      });
    }
  }
  if (device.is_cuda() && !cuda::card(device).has_bf16) return;
  list.check("input kernel and fused layers, TF32", [&] {
    RuntimeOptions runtime;
    runtime.device = device.str();
    runtime.precision = device.is_cuda() ? Precision::tf32 : Precision::fp32;
    choose_hardware(runtime, log);
    checked_render(fused_render(device), at::TensorOptions(device).dtype(at::kByte), 224, at::kFloat, log);
    return "agree with the plain operations";
  });
}

int run_checks(const std::filesystem::path& scratch, const std::string& device_name,
               const std::vector<std::string>& wanted) {
  std::filesystem::create_directories(scratch);
  RuntimeOptions runtime;
  runtime.device = device_name;
  Log quiet;
  const at::Device device = choose_hardware(runtime, quiet).device;
  // The same on every device, so that the rehearsal meets the rounding that a GPU will.
  const Dataset exams = noise_exams(scratch, {.train = 8, .valid = 4, .size = check_size, .max_depth = 6});
  const Dataset masked = with_masks(exams, scratch);

  CheckList list;
  std::vector<std::pair<std::string, std::function<void()>>> parts = {
      {"kernels", [&] { check_kernels(list, device); }}};
  std::vector<std::string> networks = encoders().names();
  networks.insert(networks.end(), {"unet", "resunet"});
  for (const std::string& name : networks)
    parts.emplace_back(name, [&, name] {
      check_encoder(list, is_whole_unet(name) ? masked : exams, device, name, precisions_of(device));
    });
  parts.emplace_back("masks", [&] { check_masks(list, masked, with_masks_and_labels(exams, scratch), device); });
  parts.emplace_back("faults", [&] { check_planted_faults(list, exams, device); });
  // Last, since it breaks a capture on purpose.
  parts.emplace_back("extensions", [&] { check_extensions(list, exams, device); });

  const auto names = std::views::keys(parts);
  for (const std::string& name : wanted) {
    if (std::ranges::find(names, name) == names.end())
      throw Error(fmt::format("There is no part \"{}\". Use {}.", name, fmt::join(names, ", ")));
  }
  for (const auto& [name, run] : parts) {
    if (wanted.empty() || std::ranges::count(wanted, name) > 0) run();
  }
  std::cout << fmt::format("\n{} passed, {} failed\n", list.passed, list.failed.size());
  for (const std::string& name : list.failed) std::cout << fmt::format("FAILED  {}\n", name);
  return list.failed.empty() ? 0 : 1;
}

}  // namespace
}  // namespace mri::testing

int main(int argc, char** argv) {
  try {
    if (argc < 3) throw mri::Error("Usage: gpu_check SCRATCH DEVICE [PART...]");
    mri::keep_freed_memory();
    return mri::testing::run_checks(argv[1], argv[2], {argv + 3, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
