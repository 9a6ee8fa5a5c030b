#include "device/internal/memory.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>

#include "device/internal/hardware.h"

namespace mri {

at::Tensor host_tensor(at::IntArrayRef shape, at::ScalarType type, at::Device destination) {
  return at::empty(shape, at::TensorOptions(type).pinned_memory(destination.is_cuda()));
}

at::Tensor upload(const at::Tensor& on_host, at::Device device) {
  if (!on_host.defined()) return on_host;
  return device.is_cuda() ? cuda::upload(on_host, device) : on_host.to(device);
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
