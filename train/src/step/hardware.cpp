#include "train/src/step/hardware.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "base/internal/environment.h"
#include "base/internal/workers.h"
#include "device/internal/cuda/cuda.h"
#include "device/internal/host.h"
#include "models/internal/fusion/fusion.h"

namespace mri {
namespace {

Fusion fusion_for(const RuntimeOptions& options, at::Device device) {
  Fusion fusion{.layers = options.fuse_layers, .pooling = options.fuse_pooling};
  if (!device.is_cuda()) return fusion;
  fusion.run_job = cuda::run_layer;
  // cuDNN does not promise that its ReLU keeps a NaN, which is how fp16's overflow shows. fp32 has little to gain.
  if (options.precision == Precision::bf16) fusion.convolve_and_rectify = cuda::convolve_and_rectify;
  return fusion;
}

}  // namespace

std::pair<Precision, std::string> choose_precision(Precision wanted, const std::optional<cuda::Card>& card) {
  const bool has_bf16 = card ? card->has_bf16 : cpu_has_bf16();
  if (wanted == Precision::automatic) {
    if (has_bf16) return {Precision::bf16, card ? "the card has it" : "the CPU has bf16 instructions"};
    if (!card) return {Precision::fp32, "the CPU has no bf16 instructions"};
    if (card->has_fast_fp16) return {Precision::fp16, "the card has no bf16; the loss is scaled"};
    return {Precision::fp32, "the card has no tensor cores"};
  }
  if (card && wanted == Precision::bf16 && !has_bf16)
    throw Error(fmt::format("The {} has no bf16. Use --precision auto.", card->name));
  const bool emulated = !card && (wanted == Precision::fp16 || (wanted == Precision::bf16 && !has_bf16));
  return {wanted, emulated ? "as asked, though it is slower than fp32 on most such CPUs" : "as asked"};
}

Hardware choose_hardware(RuntimeOptions& options, Log& log, const ProcessGroup& group) {
  const auto [device, why_device] = choose_device(options.device, group);
  std::optional<cuda::Card> card;
  if (device.is_cuda()) {
    cuda::select(device, options.precision == Precision::tf32);
    card = cuda::card(device);
    check_one_card_each(cards_of(group, *card));
  } else if (options.device == "auto") {
    if (const std::optional<std::string> cause = why_gpu_is_unused(cuda::survey(), nvidia_driver_is_loaded()))
      log.warn(fmt::format("This machine's GPU is not used, since {}. --device cpu silences this.", *cause));
  }
  // TF32 came with bf16.
  if (options.precision == Precision::tf32 && !(card && card->has_bf16))
    log.warn("--precision tf32 needs an Ampere card or a later one. This device computes in plain fp32.");
  const auto [precision, why_precision] = choose_precision(options.precision, card);
  if (!options.threads && group.size > 1) {
    const int fair_share = static_cast<int>(std::thread::hardware_concurrency()) / group.size_on_host;
    options.threads = std::clamp(fair_share, 1, thread_count(0));
  }
  if (options.threads) at::set_num_threads(*options.threads);
  const int threads = at::get_num_threads();
  const bool shares_cores = !card && !options.threads && from_environment({"OMP_NUM_THREADS"}).empty();
  // Otherwise it stays open, in the run's config too.
  if (!shares_cores) options.threads = threads;
  check_room_for_threads(threads + 2);  // with a reader and the writer of checkpoints
  // A number is kept only if it was asked for, so that the run's config also suits several processes.
  if (!options.device.starts_with("cuda:")) options.device = card ? "cuda" : "cpu";
  options.precision = precision;

  constexpr std::array names = {"auto", "fp32", "bf16", "fp16", "tf32"};
  const at::ScalarType type = type_of(precision);
  log.note(fmt::format("Device: {}, {} ({})", device.str(), card ? card->name : fmt::format("{} threads", threads),
                       why_device));
  log.note(fmt::format("Precision: {} ({})", names.at(static_cast<size_t>(precision)), why_precision));
  if (group.size > 1) {
    log.note(fmt::format("Processes: {}, summing gradients through {}", group.size, card ? "NCCL" : "MPI"));
    if (is_bound_to_one_core()) {
      log.warn(
          "The launcher has bound this process to one core, which computing, loading and saving must then share. Pass "
          "--bind-to none to mpirun, or raise Slurm's --cpus-per-task.");
    }
  }
  current_fusion() = checked_fusion(fusion_for(options, device), device, type, log);
  Hardware hardware{.device = device, .precision = type, .group = group, .connection = connect(device, group)};
  if (shares_cores) hardware.cores = std::make_shared<SharedCores>();
  if (!card) return hardware;
  hardware.capture = cuda::capture;
  hardware.held_bytes = cuda::held_bytes;
  return hardware;
}

at::ScalarType type_of(Precision precision) {
  return precision == Precision::bf16 ? at::kBFloat16 : precision == Precision::fp16 ? at::kHalf : at::kFloat;
}

LoaderOptions loader_options(const Hardware& hardware, const RuntimeOptions& runtime, const PlanOptions& plan,
                             bool resident) {
  return {.plan = plan,
          .training = false,
          .device = hardware.device,
          .precision = hardware.precision,
          .resident = resident,
          .fixed_shape = hardware.capture != nullptr,
          // Scripts for PyTorch pass 0 to mean no extra processes; one thread is the nearest thing.
          .workers = std::max(1, runtime.workers),
          .rank = hardware.group.rank,
          .ranks = hardware.group.size,
          .few_shapes = hardware.capture && runtime.round_packs};
}

}  // namespace mri
