#pragma once

// The parts of the CUDA path that a host can run.

#include <c10/util/ScopeExit.h>

#include "device/internal/cuda/layer_job.h"
#include "models/internal/fusion/fusion.h"
#include "train/src/step/hardware.h"

namespace mri::testing {

/// The kernel's own code, a thread at a time.
void run_job_on_host(const cuda::LayerJob& job);

/// What cuDNN documents for its fused operation.
inline at::Tensor convolve_and_rectify_on_host(const at::Tensor& input, const at::Tensor& weight,
                                               const at::Tensor& bias, const at::Tensor& residual, int64_t stride,
                                               int64_t padding) {
  const at::Tensor sums = at::conv2d(input.to(at::kFloat), weight.to(at::kFloat), bias.to(at::kFloat), stride, padding);
  return (sums + residual).relu().to(input.scalar_type());
}

/// A GPU's fused layers, for tensors in host memory.
inline Fusion gpu_fusion_on_host(bool with_library, c10::DeviceType device = at::kCPU) {
  return {.run_job = run_job_on_host,
          .device = device,
          .convolve_and_rectify = with_library ? convolve_and_rectify_on_host : nullptr};
}

/// Until the result ends.
[[nodiscard]] inline auto use_fusion(const Fusion& fusion) {
  return c10::make_scope_exit([before = std::exchange(current_fusion(), fusion)] { current_fusion() = before; });
}

/// A "graph" that does the work again.
inline std::function<void()> capture_on_host(const std::function<void()>& work) {
  work();
  return work;
}

}  // namespace mri::testing
