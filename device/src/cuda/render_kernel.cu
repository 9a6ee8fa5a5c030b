#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "device/src/cuda/render_kernel.h"

namespace mri::cuda {
namespace {

constexpr int block_threads = 256;

// One thread a pixel. Slices take the grid's first axis, the only one that may exceed 65,535.
template <class Stored, class Out>
__global__ void render_kernel(RenderJob job) {
  const int pixels = job.size * job.size;
  const int pixel = blockIdx.y * block_threads + threadIdx.x;
  if (pixel >= pixels) return;
  const int64_t slice = blockIdx.x;
  const SliceTransform transform = job.transforms[slice];
  const StoredSlice<Stored> source{static_cast<const Stored*>(job.store) + job.rows[slice] * pixels, job.size,
                                   transform.scale, transform.offset};
  const float value = warp_pixel(transform, source, job.size, pixel % job.size, pixel / job.size);
  static_cast<Out*>(job.out)[slice * pixels + pixel] = Out(value);
}

template <class Out>
cudaError_t launch(const RenderJob& job, cudaStream_t stream) {
  const dim3 grid(job.slices, (job.size * job.size + block_threads - 1) / block_threads);
  if (job.store_is_int16) {
    render_kernel<int16_t, Out><<<grid, block_threads, 0, stream>>>(job);
  } else {
    render_kernel<uint8_t, Out><<<grid, block_threads, 0, stream>>>(job);
  }
  return cudaGetLastError();
}

}  // namespace

cudaError_t launch_render(const RenderJob& job, cudaStream_t stream) {
  if (job.output == RenderJob::Output::bf16) return launch<__nv_bfloat16>(job, stream);
  if (job.output == RenderJob::Output::fp16) return launch<__half>(job, stream);
  return launch<float>(job, stream);
}

}  // namespace mri::cuda
