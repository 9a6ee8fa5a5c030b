#include "device/internal/cuda/cuda.h"

#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>

#include "device/src/cuda/layer_kernel.h"
#include "device/src/cuda/render_kernel.h"
#include "device/src/cuda/streams.h"

namespace mri::cuda {
namespace {

// Always the same one, since libtorch keeps freed memory for the stream that allocated it.
c10::cuda::CUDAStream copy_stream(at::Device device) {
  thread_local std::map<c10::DeviceIndex, c10::cuda::CUDAStream> streams;
  if (!streams.contains(device.index()))
    streams.emplace(device.index(), c10::cuda::getStreamFromPool(false, device.index()));
  return streams.at(device.index());
}

}  // namespace

Survey survey() {
  // libtorch's own count prints a warning on a machine without a driver, and keeps the cause to itself.
  Survey found{.runtime = CUDART_VERSION};
  std::ignore = cudaDriverGetVersion(&found.driver);
  if (const cudaError_t status = cudaGetDeviceCount(&found.cards); status != cudaSuccess) {
    found.cards = 0;
    found.error = cudaGetErrorString(status);
    std::ignore = cudaGetLastError();
  }
  return found;
}

Card card(at::Device device) {
  const cudaDeviceProp& properties = *at::cuda::getDeviceProperties(device.index());
  return {properties.name, properties.major >= 8, properties.major >= 7,
          std::string(properties.uuid.bytes, sizeof properties.uuid.bytes)};
}

void select(at::Device device, bool tf32) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(device.index());
  at::globalContext().setAllowTF32CuDNN(tf32);
  at::globalContext().setAllowTF32CuBLAS(tf32);  // which some containers turn on through the environment
  // cuDNN compiles its attention anew for each number of slices. libtorch's own kernels take any.
  at::globalContext().setSDPUseCuDNN(false);
}

int64_t free_bytes(at::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  release_cached_memory();
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

int64_t held_bytes(at::Device device) {
  release_cached_memory();
  // The first is the sum over the pools for small and for large blocks.
  return c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).reserved_bytes.front().current;
}

void limit_memory(at::Device device, int64_t bytes) {
  const auto total = static_cast<double>(at::cuda::getDeviceProperties(device.index())->totalGlobalMem);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / total), device.index());
}

void release_cached_memory() { c10::cuda::CUDACachingAllocator::emptyCache(); }

void synchronize() { c10::cuda::device_synchronize(); }

void forbid_synchronization(bool forbid) {
  using c10::cuda::SyncDebugMode;
  c10::cuda::warning_state().set_sync_debug_mode(forbid ? SyncDebugMode::L_ERROR : SyncDebugMode::L_DISABLED);
}

at::Tensor render(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                  at::ScalarType precision) {
  const c10::cuda::CUDAGuard guard(store.device());
  at::Tensor out = at::empty({rows.size(0), store.size(1), store.size(2)}, store.options().dtype(precision));
  RenderJob job{.store = store.const_data_ptr(),
                .store_is_int16 = store.scalar_type() == at::kShort,
                .rows = rows.const_data_ptr<int64_t>(),
                .transforms = static_cast<const SliceTransform*>(transforms.const_data_ptr()),
                .out = out.data_ptr(),
                .output = RenderJob::Output::fp32,
                .slices = static_cast<int>(rows.size(0)),
                .size = static_cast<int>(store.size(1))};
  if (precision == at::kBFloat16) job.output = RenderJob::Output::bf16;
  if (precision == at::kHalf) job.output = RenderJob::Output::fp16;
  C10_CUDA_CHECK(launch_render(job, c10::cuda::getCurrentCUDAStream()));
  return out;
}

void run_layer(const LayerJob& job) { C10_CUDA_CHECK(launch_layer(job, c10::cuda::getCurrentCUDAStream())); }

at::Tensor convolve_and_rectify(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                                const at::Tensor& residual, int64_t stride, int64_t padding) {
  // Unlike conv2d, it does not widen a single number to both axes.
  const std::array strides = {stride, stride};
  const std::array paddings = {padding, padding};
  return at::cudnn_convolution_add_relu(input, weight, residual, 1, bias, strides, paddings, {1, 1}, 1);
}

at::Tensor upload(const at::Tensor& pinned, at::Device device) {
  const c10::cuda::CUDAStream compute = c10::cuda::getCurrentCUDAStream(device.index());
  const c10::cuda::CUDAStream side = copy_stream(device);
  const c10::cuda::CUDAStreamGuard guard(side);
  at::Tensor copy = pinned.to(device, /*non_blocking=*/true);
  make_wait(compute, side);
  // Or the next upload could reuse this memory while the step still reads it.
  copy.record_stream(compute);
  return copy;
}

std::function<void()> limit_lead(int steps) {
  return [steps, marks = std::make_shared<std::deque<at::cuda::CUDAEvent>>()] {
    marks->emplace_back(cudaEventBlockingSync | cudaEventDisableTiming).record();
    if (std::ssize(*marks) <= steps) return;
    marks->front().synchronize();
    marks->pop_front();
  };
}

}  // namespace mri::cuda
