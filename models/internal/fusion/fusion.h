#pragma once

#include "models/internal/layers/layers.h"
#include "mri/base/log.h"

namespace mri {

namespace cuda {
struct LayerJob;
}

/// The ways in which a Unit may save passes over memory. Each gives the plain operations' result, but for rounding.
struct Fusion {
  bool layers = true;   ///< bias, shortcut and ReLU together
  bool pooling = true;  ///< bias, max pool and ReLU together

  /// Our kernels for tensors on `device`: cuda::run_layer, or a test's stand-in. Without them, only a CPU fuses.
  void (*run_job)(const cuda::LayerJob&) = nullptr;
  c10::DeviceType device = c10::DeviceType::CUDA;
  /// The whole forward pass of a layer with a shortcut: cuda::convolve_and_rectify, or a test's stand-in.
  at::Tensor (*convolve_and_rectify)(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                                     const at::Tensor& residual, int64_t stride, int64_t padding) = nullptr;
  /// The precision in which those two were checked. Any other takes the plain operations.
  std::optional<at::ScalarType> checked_in = {};
};

/// What this thread's forward passes use.
Fusion& current_fusion();

/// Leaves NaN in the memory that the next tensors of up to `bytes` will get, which shows up a kernel that reads what it
/// never wrote.
void fill_freed_memory(at::Device device, int64_t bytes);

/// The parts of `wanted` that agree with the plain operations on this device, forward and backward. It warns of each
/// that does not.
Fusion checked_fusion(Fusion wanted, at::Device device, at::ScalarType precision, Log& log);

}  // namespace mri
