#pragma once

#include <cuda_runtime_api.h>

#include "device/internal/cuda/layer_job.h"

namespace mri::cuda {

cudaError_t launch_layer(const LayerJob& job, cudaStream_t stream);

}  // namespace mri::cuda
