#pragma once

#include <cstdint>
#include <filesystem>

namespace mri {

/// The state of every file that a path is read from.
struct Stamp {
  /// Of their names, sizes, and times of modification and of status change. The last cannot be set back, so it also
  /// catches a file that was replaced by `cp -p` or rsync.
  uint64_t hash = 0;
  int64_t last_change = 0;  ///< nanoseconds since 1970
};

/// Throws an Error if the path is missing.
Stamp stamp_of(const std::filesystem::path& path);

/// Files get their times from a coarse clock. This waits for its next tick after the stamp, so that a change from then
/// on gives another stamp.
void wait_until_distinct(const Stamp& stamp);

}  // namespace mri
