#include "batching/src/cuda/cuda.h"
#include "mri/volumes/error.h"

#ifdef MRI_WITH_NCCL

#include <c10/cuda/CUDAStream.h>
#include <fmt/format.h>
#include <nccl.h>

#include <memory>

namespace mri::cuda {
namespace {

void check(ncclResult_t result) {
  if (result != ncclSuccess)
    throw Error(fmt::format("NCCL failed: {}. Set NCCL_DEBUG=WARN to see why.", ncclGetErrorString(result)));
}

}  // namespace

std::function<void(const at::Tensor&)> connect(int rank, int ranks, const std::function<void(void*, int)>& broadcast) {
  ncclUniqueId id{};
  if (rank == 0) check(ncclGetUniqueId(&id));
  broadcast(&id, sizeof id);
  ncclComm_t handle = nullptr;
  check(ncclCommInitRank(&handle, ranks, id, rank));
  // Abort, since an orderly end would wait for a rank that may have died.
  const std::shared_ptr<ncclComm> communicator(handle, ncclCommAbort);
  return [communicator](const at::Tensor& values) {
    check(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(), ncclFloat, ncclSum, communicator.get(),
                        c10::cuda::getCurrentCUDAStream()));
  };
}

}  // namespace mri::cuda

#else

std::function<void(const at::Tensor&)> mri::cuda::connect(int, int, const std::function<void(void*, int)>&) {
  throw Error("This build lacks NCCL. Build with -DMRI_WITH_MPI=ON.");
}

#endif
