#include <ATen/ATen.h>
#include <ATen/core/CachingHostAllocator.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>

#include <memory>

#include "device/internal/cuda/cuda.h"
#include "device/src/cuda/streams.h"

namespace mri::cuda {
namespace {

// Thread-local, since the loader's threads go on pinning memory meanwhile.
constexpr cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeThreadLocal;

// A step of cleaning up, which libtorch refuses if it has got that far by itself.
void attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const c10::Error&) {
    std::ignore = cudaGetLastError();
  }
}

// From libtorch 2.11 on, a capture has a pool of pinned memory too.
template <class Allocator>
void close_pinned_pool(Allocator& allocator, at::cuda::MempoolId_t pool) {
  if constexpr (requires { allocator.end_allocate_to_pool(pool); }) {
    attempt([&] { allocator.end_allocate_to_pool(pool); });
    attempt([&] { allocator.release_pool(pool); });
  }
}

class Graph : public at::cuda::CUDAGraph {
 public:
  void record(const std::function<void()>& work) {
    capture_begin(at::cuda::graph_pool_handle(), capture_mode);
    try {
      work();
      capture_end();
    } catch (...) {
      abandon();
      throw;
    }
  }

 private:
  // Ending a broken capture frees the stream, and then throws before libtorch has tidied up.
  void abandon() {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    std::ignore = cudaStreamIsCapturing(capture_stream_, &status);
    if (status != cudaStreamCaptureStatusNone) attempt([this] { capture_end(); });
    std::ignore = cudaGetLastError();
    if (capture_ended_) return;
    attempt([this] { c10::cuda::CUDACachingAllocator::endAllocateToPool(capture_dev_, mempool_id_); });
    attempt([this] { c10::cuda::CUDACachingAllocator::releasePool(capture_dev_, mempool_id_); });
    close_pinned_pool(*at::getHostAllocator(at::kCUDA), mempool_id_);
    // The random generator refuses every draw until some capture has ended well.
    const at::Tensor scratch = at::empty({1}, at::kCUDA);
    at::cuda::CUDAGraph harmless;
    harmless.capture_begin(at::cuda::graph_pool_handle(), capture_mode);
    scratch.fill_(1);
    harmless.capture_end();
  }
};

}  // namespace

std::function<void()> capture(const std::function<void()>& work) {
  const c10::cuda::CUDAStream caller = c10::cuda::getCurrentCUDAStream();
  const c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool();
  make_wait(side, caller);
  // After a failure too, since the caller then restores what the warm-up changed.
  const auto rejoin = c10::make_scope_exit([&] { attempt([&] { make_wait(caller, side); }); });
  const c10::cuda::CUDAStreamGuard guard(side);
  // Autotuning and lazy handles allocate and synchronise, which a capture forbids.
  work();
  {
    // A read-back is an ordinary error here, and would break a capture.
    const auto allow = c10::make_scope_exit([] { forbid_synchronization(false); });
    forbid_synchronization(true);
    work();
  }
  synchronize();
  release_cached_memory();
  const auto graph = std::make_shared<Graph>();
  graph->record(work);
  return [graph] { graph->replay(); };
}

}  // namespace mri::cuda
