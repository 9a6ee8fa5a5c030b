#include "device/internal/hardware.h"

#include <ATen/Context.h>
#include <fmt/format.h>

#include <charconv>
#include <set>

#include "base/internal/hash.h"
#include "device/internal/host.h"
#include "mri/base/error.h"

namespace mri {
namespace {

std::string version_name(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace

std::optional<std::string> why_gpu_is_unused(const cuda::Survey& survey, bool driver_is_loaded) {
  if (survey.cards > 0 || (!driver_is_loaded && survey.driver == 0)) return std::nullopt;
  if (survey.runtime == 0) return "this is a build for CPUs. Build or install one with MRI_ENV=cuda13 or cuda12";
  if (survey.driver == 0)
    return "the driver's library, libcuda.so.1, was not found. Start a container with --gpus all, or with --nv";
  // Within a major release, an older driver will do.
  if (survey.driver / 1000 < survey.runtime / 1000) {
    return fmt::format("the NVIDIA driver is too old: it supports CUDA {}, and this build needs {}. Update it{}",
                       version_name(survey.driver), version_name(survey.runtime),
                       survey.driver / 1000 == 12 ? ", or build with MRI_ENV=cuda12" : "");
  }
  return fmt::format("CUDA says \"{}\". Check nvidia-smi and CUDA_VISIBLE_DEVICES", survey.error);
}

std::pair<at::Device, std::string> choose_device(const std::string& wanted, const ProcessGroup& group) {
  if (wanted == "cpu") return {at::kCPU, "as asked"};
  const cuda::Survey survey = cuda::survey();
  const int cards = survey.cards;
  const std::optional<std::string> unused = why_gpu_is_unused(survey, nvidia_driver_is_loaded());
  const std::string none = "no NVIDIA GPU was found";
  if (group.size_on_host > 1 && cards > 0) {
    if (wanted != "auto" && wanted != "cuda")
      throw Error("Each process takes a GPU of its own. Use --device auto, cuda or cpu.");
    // Slurm may show each process just its own card.
    return {at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(group.rank_on_host % cards)), "one for each process"};
  }
  if (wanted == "auto") {
    if (cards == 0) return {at::kCPU, unused ? "the GPU cannot be used" : none};
    return {at::Device(at::kCUDA, 0), "the first GPU"};
  }
  int index = wanted == "cuda" ? 0 : -1;
  const char* end = wanted.data() + wanted.size();
  if (wanted.starts_with("cuda:") && std::from_chars(wanted.data() + 5, end, index).ptr != end) index = -1;
  if (index < 0) throw Error(fmt::format("--device takes auto, cpu, cuda or cuda:N, not \"{}\".", wanted));
  if (cards == 0) throw Error(fmt::format("Cannot use --device {}: {}.", wanted, unused.value_or(none)));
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

void check_one_card_each(const std::vector<double>& cards) {
  const size_t different = std::set(cards.begin(), cards.end()).size();
  if (different == cards.size()) return;
  throw Error(
      fmt::format("{} processes were started on {} GPU{}, but each needs its own. Start as many as there are GPUs, or "
                  "under Slurm set --gpus-per-node to --ntasks-per-node.",
                  cards.size(), different, different == 1 ? "" : "s"));
}

Connection connect(at::Device device, const ProcessGroup& group) {
  if (group.size == 1) return {};
  if (device.is_cuda())
    return cuda::join(group.rank, group.size, [&](void* bytes, int count) { group.broadcast(bytes, count); });
  return [group]() -> AllReduce {
    return [group](const at::Tensor& values) { group.sum(values.data_ptr<float>(), values.numel()); };
  };
}

void autotune(bool on) { at::globalContext().setBenchmarkCuDNN(on); }

void synchronize(at::Device device) {
  if (device.is_cuda()) cuda::synchronize();
}

}  // namespace mri
