#pragma once

// Which device a process computes on, and how it works with the others.

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/internal/cuda/cuda.h"
#include "device/internal/process_group.h"
#include "device/internal/shared_cores.h"

namespace mri {

/// Takes work and returns a function that repeats it on the same tensors: cuda::capture, or a test's stand-in.
using Capture = std::function<std::function<void()>(const std::function<void()>&)>;

/// Sums a float32 tensor on the device over the group, in place.
using AllReduce = std::function<void(const at::Tensor&)>;
/// Gives an AllReduce, to be kept for as long as all processes train.
using Connection = std::function<AllReduce()>;

struct Hardware {
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;
  ProcessGroup group = {};
  /// Only for a device that has graphs, and so gains from packs of one shape.
  Capture capture = {};
  /// Only for a CPU whose count of threads nobody has fixed.
  std::shared_ptr<SharedCores> cores = {};
  /// What this process holds of a device with memory of its own: cuda::held_bytes, or a test's stand-in.
  std::function<int64_t(at::Device)> held_bytes = {};
  Connection connection = {};  ///< empty for a lone process
};

/// The device for "auto", "cpu", "cuda" or "cuda:N", and why.
std::pair<at::Device, std::string> choose_device(const std::string& wanted, const ProcessGroup& group);

/// Why a survey found no card, and what would help, if the machine has a GPU all the same. `driver_is_loaded` is the
/// kernel's word, which a build without CUDA can have too.
std::optional<std::string> why_gpu_is_unused(const cuda::Survey& survey, bool driver_is_loaded);

/// A number for each process's card, which stands for its UUID.
std::vector<double> cards_of(const ProcessGroup& group, const cuda::Card& own);
/// Throws if two processes have the same card.
void check_one_card_each(const std::vector<double>& cards);

/// On GPUs this takes some of their memory, and so must come before any trial of what fits.
Connection connect(at::Device device, const ProcessGroup& group);

/// cuDNN's search for the fastest kernels takes seconds a shape, and pays only for the shape that keeps coming back.
void autotune(bool on);

/// Waits for the device.
void synchronize(at::Device device);

}  // namespace mri
