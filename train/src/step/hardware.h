#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include "device/internal/cuda/cuda.h"
#include "models/internal/files/safetensors.h"
#include "mri/batching/loader.h"
#include "mri/train/options.h"
#include "mri/base/error.h"
#include "device/internal/process_group.h"

namespace mri {

/// Takes work and returns a function that repeats it on the same tensors: cuda::capture, or a test's stand-in.
using Capture = std::function<std::function<void()>(const std::function<void()>&)>;

struct Hardware {
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;
  ProcessGroup group = {};
  /// Only for a device that has graphs, and so gains from packs of one shape.
  Capture capture = {};
};

/// The precision for a card, or for this CPU if there is none, and why.
std::pair<Precision, std::string> choose_precision(Precision wanted, const std::optional<cuda::Card>& card);

/// Throws if two processes have the same card. `cards` has a number for each process's, which stands for its UUID.
void check_one_card_each(const std::vector<double>& cards);

/// Resolves the device, precision and threads in `options`, sets them and this thread's fused layers up, and says what
/// it chose and why.
Hardware choose_hardware(RuntimeOptions& options, Log& log, const ProcessGroup& group = {});

/// Sums a float32 tensor on the device over the group, in place.
using AllReduce = std::function<void(const at::Tensor&)>;
AllReduce connect(const Hardware& hardware);

/// For evaluation on this hardware. `exams` are all that will be on the device together.
LoaderOptions loader_options(const Hardware& hardware, const RuntimeOptions& runtime, const PlanOptions& plan,
                             const Dataset& dataset, const std::vector<int>& exams,
                             std::optional<double> memory_gb = {});

/// cuDNN's search for the fastest kernels takes seconds a shape, and pays only for the shape that keeps coming back.
void autotune(bool on);

/// Waits for the device.
void synchronize(at::Device device);

/// Copies that are whole on return. Another thread that read the device would queue behind all the steps in flight.
NamedTensors copy_to_host(NamedTensors tensors);

/// Only libtorch's allocator says so by the type of its error. cuDNN, cuBLAS and CUDA itself do in their words.
bool is_out_of_memory(const c10::Error& error);

/// libtorch's messages carry a stack trace; this runs `work` and turns them into Errors without one.
template <class Work>
auto with_plain_errors(Work work) {
  try {
    return work();
  } catch (const c10::Error& error) {
    if (!is_out_of_memory(error)) throw Error(error.what_without_backtrace());
    const std::string_view cause = error.what_without_backtrace();
    throw Error("The device ran out of memory. Lower --batch-size or --size, or pass --storage streamed. It said: " +
                std::string(cause.substr(0, cause.find_first_of(".\n"))) + ".");
  }
}

}  // namespace mri
