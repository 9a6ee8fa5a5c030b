#include "device/internal/cuda/cuda.h"
#include "mri/base/error.h"

#ifdef MRI_WITH_NCCL

#include <ATen/ATen.h>
#include <c10/cuda/CUDAStream.h>
#include <fmt/format.h>
#include <nccl.h>

#include <chrono>
#include <cstdlib>
#include <memory>
#include <thread>

namespace mri::cuda {
namespace {

std::string describe(ncclResult_t result) {
  return fmt::format("NCCL failed: {}. Set NCCL_DEBUG=WARN to see why.", ncclGetErrorString(result));
}

void check(ncclResult_t result) {
  if (result != ncclSuccess) throw Error(describe(result));
}

// After a fault in the network NCCL's kernel waits for ever, and the training thread for it. Aborting the kernel would
// let that thread go on and save half-summed gradients, so the process ends. Its launcher then ends the others.
void watch(const std::stop_token& stop, ncclComm_t handle) {
  while (!stop.stop_requested()) {
    ncclResult_t state = ncclSuccess;
    if (const ncclResult_t asked = ncclCommGetAsyncError(handle, &state); asked != ncclSuccess) state = asked;
    if (state != ncclSuccess && state != ncclInProgress) {
      fmt::print(stderr, "error: {} --resume goes on from the last checkpoint.\n", describe(state));
      std::_Exit(1);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

class Communicator {
 public:
  // Abort, since an orderly end would wait for a rank that may have died.
  explicit Communicator(ncclComm_t handle) : handle_(handle, ncclCommAbort) {}

  [[nodiscard]] std::jthread watcher() const { return std::jthread(watch, handle_.get()); }

  void sum(const at::Tensor& values) const {
    check(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(), ncclFloat, ncclSum, handle_.get(),
                        c10::cuda::getCurrentCUDAStream()));
  }

 private:
  std::shared_ptr<ncclComm> handle_;
};

Sum watched_sum(const Communicator& communicator) {
  // The watcher comes last, and so ends first, since it uses the handle.
  const auto watched = std::make_shared<std::pair<Communicator, std::jthread>>(communicator, communicator.watcher());
  return [watched](const at::Tensor& values) { watched->first.sum(values); };
}

}  // namespace

std::function<Sum()> join(int rank, int ranks, const std::function<void(void*, int)>& broadcast) {
  ncclUniqueId id{};
  if (rank == 0) check(ncclGetUniqueId(&id));
  broadcast(&id, sizeof id);
  ncclComm_t handle = nullptr;
  check(ncclCommInitRank(&handle, ranks, id, rank));
  const Communicator communicator(handle);
  // NCCL opens an algorithm's links and takes its buffers at its first use, and chooses the algorithm by a message's
  // length. These span the gradients of our models.
  const Sum sum = watched_sum(communicator);
  for (int64_t length = 1 << 14; length <= 1 << 26; length *= 4) {
    const at::Tensor ones = at::ones({length}, at::kCUDA);
    sum(ones);
    if (!(ones == ranks).all().item<bool>()) throw Error("NCCL's first sum is wrong. Set NCCL_DEBUG=WARN to see why.");
  }
  release_cached_memory();
  return [communicator] { return watched_sum(communicator); };
}

}  // namespace mri::cuda

#else

std::function<mri::cuda::Sum()> mri::cuda::join(int, int, const std::function<void(void*, int)>&) {
  throw Error("This build lacks NCCL. Build with -DMRI_WITH_MPI=ON.");
}

#endif
