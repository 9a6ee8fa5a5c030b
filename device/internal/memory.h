#pragma once

// Moving tensors between host and device, and running out of room.

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "mri/base/error.h"

namespace mri {

using NamedTensors = std::map<std::string, at::Tensor>;

/// To be copied to `destination`. libtorch recycles pinned blocks once their copy has finished, which makes them a
/// ring.
at::Tensor host_tensor(at::IntArrayRef shape, at::ScalarType type, at::Device destination);

/// Copies a host_tensor(), which may be undefined, without waiting.
at::Tensor upload(const at::Tensor& on_host, at::Device device);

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
