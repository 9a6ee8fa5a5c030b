#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "device/src/cuda/layer_kernel.h"

namespace mri::cuda {
namespace {

constexpr int block_threads = 256;

template <class T, LayerJob::Kind kind>
__global__ void __launch_bounds__(block_threads) layer_kernel(const LayerJob job) {
  const int thread = blockIdx.x * block_threads + threadIdx.x;
  if (thread < job.threads()) LayerThread<T>(job, thread).template run<kind>();
}

struct Launch {
  template <class T, LayerJob::Kind kind>
  void operator()() const {
    layer_kernel<T, kind><<<(job.threads() + block_threads - 1) / block_threads, block_threads, 0, stream>>>(job);
  }

  const LayerJob& job;
  cudaStream_t stream;
};

}  // namespace

cudaError_t launch_layer(const LayerJob& job, cudaStream_t stream) {
  dispatch<__nv_bfloat16, __half>(job, Launch{job, stream});
  return cudaGetLastError();
}

}  // namespace mri::cuda
