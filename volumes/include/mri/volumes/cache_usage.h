#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace mri {

struct CacheShare {
  int64_t files = 0;
  int64_t bytes = 0;
};

struct CacheUsage {
  std::filesystem::path folder;
  CacheShare stacks = {};
  CacheShare masks = {};
  CacheShare features = {};
  CacheShare in_use = {};  ///< those of the above that running jobs have claimed
  int jobs = 0;
  CacheShare removed = {};
  CacheShare not_removable = {};  ///< for want of the right to

  [[nodiscard]] int64_t bytes() const { return stacks.bytes + masks.bytes + features.bytes; }
};

/// What a cache holds. With `most_bytes`, after removing the entries that were used longest ago until it is that small,
/// and what killed jobs left half written. Entries that running jobs use stay, and so does any file that is no entry.
CacheUsage review_cache(const std::filesystem::path& folder, std::optional<int64_t> most_bytes);

/// As `mri-train cache` prints it.
std::string format_cache_usage(const CacheUsage& usage, bool pruned, bool as_json);

}  // namespace mri
