#include "base/internal/workers.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace mri {

int thread_count(int threads) {
  if (threads > 0) return threads;
  // A cluster job is often held to a few of the machine's cores.
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void check_room_for_threads(int count) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  const std::scoped_lock closed(gate);
  while (std::ssize(threads) < count) threads.emplace_back([&] { const std::scoped_lock passed(gate); });
}

void run_jobs(size_t count, int threads, const Activity& activity, Log& log, const std::function<void(size_t)>& job) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  int64_t done = 0;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) {
        job(index);
        const std::scoped_lock lock(mutex);
        log.progress(activity.name, ++done, static_cast<int64_t>(count), activity.unit);
      }
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  log.progress(activity.name, 0, static_cast<int64_t>(count), activity.unit);
  {
    std::vector<std::jthread> others;
    const size_t wanted = std::min<size_t>(count, thread_count(threads));
    try {
      while (others.size() + 1 < wanted) others.emplace_back(work);
    } catch (const std::system_error& error) {
      const std::scoped_lock lock(mutex);
      log.warn(fmt::format("Only {} of {} threads could be started ({}). Lower --threads.", others.size() + 1, wanted,
                           error.code().message()));
    }
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace mri
