#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "device/internal/cuda/warp_pixel.h"

namespace mri::cuda {

/// Plain pointers, so that nvcc never sees libtorch's headers.
struct RenderJob {
  enum class Output { fp32, bf16, fp16 };

  const void* store;
  bool store_is_int16;
  const int64_t* rows;
  const SliceTransform* transforms;
  void* out;
  Output output;
  int slices;
  int size;
};

cudaError_t launch_render(const RenderJob& job, cudaStream_t stream);

}  // namespace mri::cuda
