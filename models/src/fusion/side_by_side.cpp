#include "models/internal/fusion/side_by_side.h"

#include <ATen/Parallel.h>
#include <ATen/ThreadLocalState.h>

#include <atomic>

#include "models/internal/fusion/fusion.h"

namespace mri {

void side_by_side(int64_t count, at::Device device, const std::function<void(int64_t)>& job) {
  const int64_t threads = at::get_num_threads();
  if (!device.is_cpu() || count < 2 * threads) {
    for (int64_t one = 0; one < count; ++one) job(one);
    return;
  }
  const at::ThreadLocalState state;
  const Fusion fusion = current_fusion();
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, threads, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    const at::ThreadLocalStateGuard guard(state);
    current_fusion() = fusion;
    for (int64_t one = next++; one < count; one = next++) job(one);
  });
}

}  // namespace mri
