#include "train/src/step/hardware.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <thread>

#include "batching/internal/slice_store.h"
#include "device/internal/cuda/cuda.h"
#include "models/internal/fusion/fusion.h"
#include "device/internal/host.h"
#include "base/internal/hash.h"
#include "base/internal/workers.h"

namespace mri {
namespace {

// On a CPU the mapped cache is in the device's memory already, so a large second copy would only delay the start.
constexpr int64_t most_resident_on_cpu = int64_t{256} << 20;

std::string why_no_gpu() {
  if (!nvidia_driver_is_loaded()) return "no NVIDIA GPU was found";
  if (cuda::built())
    return "an NVIDIA driver is present, but CUDA sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  return "a GPU is present, but this build lacks CUDA; build with MRI_ENV=cuda13 or cuda12";
}

std::pair<at::Device, std::string> choose_device(const std::string& wanted, const ProcessGroup& group) {
  if (wanted == "cpu") return {at::kCPU, "as asked"};
  const int cards = cuda::device_count();
  if (group.size_on_host > 1 && cards > 0) {
    if (wanted != "auto" && wanted != "cuda")
      throw Error("Each process takes a GPU of its own. Use --device auto, cuda or cpu.");
    // Slurm may show each process just its own card.
    return {at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(group.rank_on_host % cards)), "one for each process"};
  }
  if (wanted == "auto") {
    if (cards == 0) return {at::kCPU, why_no_gpu()};
    return {at::Device(at::kCUDA, 0), "the first GPU"};
  }
  int index = wanted == "cuda" ? 0 : -1;
  const char* end = wanted.data() + wanted.size();
  if (wanted.starts_with("cuda:") && std::from_chars(wanted.data() + 5, end, index).ptr != end) index = -1;
  if (index < 0) throw Error(fmt::format("--device takes auto, cpu, cuda or cuda:N, not \"{}\".", wanted));
  if (cards == 0) throw Error(fmt::format("Cannot use --device {}: {}.", wanted, why_no_gpu()));
  if (index >= cards)
    throw Error(fmt::format("Cannot use --device {}: the GPUs are cuda:0 to cuda:{}.", wanted, cards - 1));
  return {at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(index)), "as asked"};
}

// By UUID, since under Slurm each process may know its own card as number 0.
std::vector<double> cards_of(const ProcessGroup& group, const cuda::Card& own) {
  std::vector<double> cards(group.size);
  cards[group.rank] = static_cast<double>(hash_of(own.uuid) >> 12);  // which a double holds exactly
  group.sum(cards.data(), group.size);
  return cards;
}

Fusion fusion_for(const RuntimeOptions& options, at::Device device) {
  Fusion fusion{.layers = options.fuse_layers, .pooling = options.fuse_pooling};
  if (!device.is_cuda()) return fusion;
  fusion.run_job = cuda::run_layer;
  // cuDNN does not promise that its ReLU keeps a NaN, which is how fp16's overflow shows. fp32 has little to gain.
  if (options.precision == Precision::bf16) fusion.convolve_and_rectify = cuda::convolve_and_rectify;
  return fusion;
}

}  // namespace

void check_one_card_each(const std::vector<double>& cards) {
  const size_t different = std::set(cards.begin(), cards.end()).size();
  if (different == cards.size()) return;
  throw Error(
      fmt::format("{} processes were started on {} GPU{}, but each needs its own. Start as many as there are GPUs, or "
                  "under Slurm set --gpus-per-node to --ntasks-per-node.",
                  cards.size(), different, different == 1 ? "" : "s"));
}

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
  options.threads = at::get_num_threads();
  check_room_for_threads(*options.threads + 2);  // with a reader and the writer of checkpoints
  // A number is kept only if it was asked for, so that the run's config also suits several processes.
  if (!options.device.starts_with("cuda:")) options.device = card ? "cuda" : "cpu";
  options.precision = precision;

  const auto [type, name] = precision == Precision::fp32   ? std::pair(at::kFloat, "fp32")
                            : precision == Precision::tf32 ? std::pair(at::kFloat, "tf32")
                            : precision == Precision::bf16 ? std::pair(at::kBFloat16, "bf16")
                                                           : std::pair(at::kHalf, "fp16");
  log.note(fmt::format("Device: {}, {} ({})", device.str(),
                       card ? card->name : fmt::format("{} threads", *options.threads), why_device));
  log.note(fmt::format("Precision: {} ({})", name, why_precision));
  if (group.size > 1) {
    log.note(fmt::format("Processes: {}, summing gradients through {}", group.size, card ? "NCCL" : "MPI"));
    if (is_bound_to_one_core()) {
      log.warn(
          "The launcher has bound this process to one core, which computing, loading and saving must then share. Pass "
          "--bind-to none to mpirun, or raise Slurm's --cpus-per-task.");
    }
  }
  current_fusion() = checked_fusion(fusion_for(options, device), device, type, log);
  return {device, type, group, card ? cuda::capture : Capture()};
}

AllReduce connect(const Hardware& hardware) {
  const ProcessGroup& group = hardware.group;
  if (group.size == 1) return {};
  if (hardware.device.is_cuda())
    return cuda::connect(group.rank, group.size, [&](void* bytes, int count) { group.broadcast(bytes, count); });
  return [group](const at::Tensor& values) { group.sum(values.data_ptr<float>(), values.numel()); };
}

LoaderOptions loader_options(const Hardware& hardware, const RuntimeOptions& runtime, const PlanOptions& plan,
                             const Dataset& dataset, const std::vector<int>& exams, std::optional<double> memory_gb) {
  // The larger part of a GPU stays free for the step.
  int64_t room = hardware.device.is_cuda() ? cuda::free_bytes(hardware.device) / 3 : most_resident_on_cpu;
  if (memory_gb) room = std::min(room, static_cast<int64_t>(*memory_gb * 1e9 / 3));
  return {.plan = plan,
          .training = false,
          .device = hardware.device,
          .precision = hardware.precision,
          .resident = runtime.storage == Storage::resident ||
                      (runtime.storage == Storage::automatic && resident_bytes(dataset, exams) <= room),
          .fixed_shape = hardware.capture != nullptr,
          // Scripts for PyTorch pass 0 to mean no extra processes; one thread is the nearest thing.
          .workers = std::max(1, runtime.workers),
          .rank = hardware.group.rank,
          .ranks = hardware.group.size,
          .few_shapes = hardware.capture && runtime.round_packs};
}

void autotune(bool on) { at::globalContext().setBenchmarkCuDNN(on); }

void synchronize(at::Device device) {
  if (device.is_cuda()) cuda::synchronize();
}

bool is_out_of_memory(const c10::Error& error) {
  // cuDNN passes over each engine whose workspace it cannot get, and then has none.
  constexpr std::array signs = {"unable to find an engine", "Unable to find a valid cuDNN algorithm", "ALLOC_FAILED",
                                "ALLOCATION_FAILED", "out of memory"};
  const std::string_view text = error.what_without_backtrace();
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         std::ranges::any_of(signs, [&](const char* sign) { return text.find(sign) != std::string_view::npos; });
}

NamedTensors copy_to_host(NamedTensors tensors) {
  if (tensors.empty()) return tensors;
  const at::Device device = tensors.begin()->second.device();
  // Pinned and in the same layout, so that each is one transfer and the host waits only once.
  const at::TensorOptions host = at::TensorOptions(at::kCPU).pinned_memory(device.is_cuda());
  for (auto& [name, tensor] : tensors) {
    tensor = at::empty_strided(tensor.sizes(), tensor.strides(), host.dtype(tensor.dtype()))
                 .copy_(tensor, /*non_blocking=*/true);
  }
  synchronize(device);
  return tensors;
}

}  // namespace mri
