#include "volumes/src/cache/stamp.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "base/internal/hash.h"
#include "volumes/src/scans/sources.h"

namespace mri {
namespace {

constexpr int64_t one_second = 1'000'000'000;

// A clock set centuries off must not overflow.
int64_t nanoseconds(timespec time) {
  return std::clamp<int64_t>(time.tv_sec, 0, 9 * one_second) * one_second + time.tv_nsec;
}

}  // namespace

Stamp stamp_of(const std::filesystem::path& path) {
  const std::vector<std::filesystem::path> files = source_files(path);
  std::error_code ignored;
  Stamp stamp{hash_of(weakly_canonical(path, ignored).native())};
  const std::string folder = path.parent_path();
  for (const std::filesystem::path& file : files) {
    // A file that has vanished is stamped as zeros, and reading will name it.
    struct stat status{};
    stat(file.c_str(), &status);
    const std::array<int64_t, 5> facts{status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                       status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    // How the user spelt the way to the folder makes no difference.
    std::string_view name = file.native();
    if (name.starts_with(folder)) name.remove_prefix(folder.size());
    if (name.starts_with('/')) name.remove_prefix(1);
    stamp.hash = hash_of({reinterpret_cast<const char*>(facts.data()), sizeof facts}, hash_of(name, stamp.hash));
    stamp.last_change = std::max(stamp.last_change, nanoseconds(status.st_ctim));
  }
  return stamp;
}

void wait_until_distinct(const Stamp& stamp) {
  // Linux ticks at least every 10 ms. A whole second suggests a file system that keeps no more, or like FAT only two.
  const std::chrono::nanoseconds tick(stamp.last_change % one_second == 0 ? 2 * one_second : one_second / 50);
  const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(stamp.last_change);
  if (age > -tick && age < tick) std::this_thread::sleep_for(tick - age);
}

}  // namespace mri
