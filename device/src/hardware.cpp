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

std::string why_no_gpu() {
  if (!nvidia_driver_is_loaded()) return "no NVIDIA GPU was found";
  if (cuda::built())
    return "an NVIDIA driver is present, but CUDA sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  return "a GPU is present, but this build lacks CUDA; build with MRI_ENV=cuda13 or cuda12";
}

}  // namespace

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

void check_one_card_each(const std::vector<double>& cards) {
  const size_t different = std::set(cards.begin(), cards.end()).size();
  if (different == cards.size()) return;
  throw Error(
      fmt::format("{} processes were started on {} GPU{}, but each needs its own. Start as many as there are GPUs, or "
                  "under Slurm set --gpus-per-node to --ntasks-per-node.",
                  cards.size(), different, different == 1 ? "" : "s"));
}

AllReduce connect(const Hardware& hardware) {
  const ProcessGroup& group = hardware.group;
  if (group.size == 1) return {};
  if (hardware.device.is_cuda())
    return cuda::connect(group.rank, group.size, [&](void* bytes, int count) { group.broadcast(bytes, count); });
  return [group](const at::Tensor& values) { group.sum(values.data_ptr<float>(), values.numel()); };
}

void autotune(bool on) { at::globalContext().setBenchmarkCuDNN(on); }

void synchronize(at::Device device) {
  if (device.is_cuda()) cuda::synchronize();
}

}  // namespace mri
