#include "device/internal/host.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include "base/internal/workers.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

int64_t number_after(const fs::path& file, const std::string& key, int64_t otherwise) {
  std::ifstream in(file);
  for (std::string word; !key.empty() && in >> word && word != key;) {
  }
  int64_t number = 0;
  return in >> number ? number : otherwise;
}

}  // namespace

void release_freed_memory() { malloc_trim(0); }

int64_t available_host_bytes() {
  release_freed_memory();  // Or what an earlier fold has freed would count as taken.
  int64_t bytes = number_after("/proc/meminfo", "MemAvailable:", unlimited / 1024) * 1024;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(3);; group = group.parent_path()) {
      const fs::path folder = "/sys/fs/cgroup" / group.relative_path();
      bytes = std::min(
          bytes, number_after(folder / "memory.max", "", unlimited) - number_after(folder / "memory.stat", "anon", 0));
      if (!group.has_relative_path()) break;
    }
  }
  return bytes;
}

bool is_bound_to_one_core() {
  const int threads_of_a_core = number_after("/sys/devices/system/cpu/smt/active", "", 0) == 1 ? 2 : 1;
  return thread_count(0) <= threads_of_a_core && thread_count(0) < sysconf(_SC_NPROCESSORS_ONLN);
}

bool cpu_has_bf16() { return __builtin_cpu_supports("avx512bf16"); }

// The second is where WSL2 shows a GPU.
bool nvidia_driver_is_loaded() { return fs::exists("/dev/nvidiactl") || fs::exists("/usr/lib/wsl/lib/libcuda.so"); }

namespace {

std::atomic<bool> keeps_freed_memory = false;

}  // namespace

void give_back_large_blocks() {
  if (!keeps_freed_memory.exchange(false)) return;
  constexpr int glibcs_default = 65536, large = 16 << 20;
  mallopt(M_MMAP_MAX, glibcs_default);  // NOLINT(concurrency-mt-unsafe): other threads see either setting
  mallopt(M_MMAP_THRESHOLD, large);     // NOLINT(concurrency-mt-unsafe)
  malloc_trim(0);
}

void keep_freed_memory() {
  keeps_freed_memory = true;
  mallopt(M_TRIM_THRESHOLD, -1);  // NOLINT(concurrency-mt-unsafe): called before any thread starts
  mallopt(M_MMAP_MAX, 0);         // NOLINT(concurrency-mt-unsafe)
}

}  // namespace mri
