#pragma once

#include <sched.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace mri {

/// Runs an endless sequence of jobs on several threads, a bounded number ahead, and yields their results in order.
template <class Result>
class Prefetcher {
 public:
  using Job = std::function<Result()>;

  /// `next_job` is called by one thread at a time.
  Prefetcher(std::function<Job()> next_job, int threads, size_t ahead) : next_job_(std::move(next_job)), ahead_(ahead) {
    try {
      for (int i = 0; i < threads; ++i) threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    } catch (...) {
      stop_all();
      throw;
    }
  }

  ~Prefetcher() { stop_all(); }
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  /// Rethrows what the job threw.
  Result take() {
    std::unique_lock lock(queue_mutex_);
    changed_.wait(lock, [this] { return !queue_.empty(); });
    std::future<Result> result = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    result.wait();
    changed_.notify_all();
    return result.get();
  }

 private:
  // All at once: a thread that waits for its turn is released only by the one that holds it.
  void stop_all() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  void work(const std::stop_token& stop) {
    // When all cores are busy, a worker that wakes would otherwise push aside the very thread that woke it.
    const sched_param no_priority{};
    sched_setscheduler(0, SCHED_BATCH, &no_priority);
    while (true) {
      std::unique_lock turn(turn_mutex_);
      std::packaged_task<Result()> task([&] {
        const Job job = next_job_();
        turn.unlock();
        return job();
      });
      {
        std::unique_lock lock(queue_mutex_);
        changed_.wait(lock, stop, [this] { return queue_.size() < ahead_; });
        if (stop.stop_requested()) return;
        queue_.push_back(task.get_future());
      }
      changed_.notify_all();
      task();
    }
  }

  std::function<Job()> next_job_;
  size_t ahead_;
  std::mutex turn_mutex_;  // keeps jobs and their places in the queue in the same order
  std::mutex queue_mutex_;
  std::condition_variable_any changed_;
  std::deque<std::future<Result>> queue_;
  std::vector<std::jthread> threads_;  // last, so that they end before the rest goes
};

}  // namespace mri
