#pragma once

#include <ATen/cuda/CUDAEvent.h>

namespace mri::cuda {

/// `waiter` goes on once `worker` has done all that it has been given so far. The host does not wait.
inline void make_wait(const c10::cuda::CUDAStream& waiter, const c10::cuda::CUDAStream& worker) {
  at::cuda::CUDAEvent done;
  done.record(worker);
  done.block(waiter);
}

}  // namespace mri::cuda
