#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "mri/base/log.h"

namespace mri {

/// `threads`, or for 0 the number of cores that this process may use.
int thread_count(int threads);

/// Throws a std::system_error unless so many more threads can run at once. OpenMP ends the process when it finds that
/// they cannot.
void check_room_for_threads(int count);

struct Activity {
  std::string_view name;
  std::string_view unit;
};

/// Calls `job` for 0 to count - 1 on several threads, and logs progress. The first exception ends it and is rethrown.
void run_jobs(size_t count, int threads, const Activity& activity, Log& log, const std::function<void(size_t)>& job);

}  // namespace mri
