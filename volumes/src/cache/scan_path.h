#pragma once

#include <map>
#include <optional>

#include "volumes/internal/layouts/roster.h"
#include "volumes/src/cache/stamp.h"

namespace mri {

/// A file or folder of scans, which is stamped and listed once, and only when that is needed.
class ScanPath {
 public:
  explicit ScanPath(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  const Stamp& stamp() {
    if (!stamp_) stamp_ = stamp_of(path_);
    return *stamp_;
  }
  const Listing& listing() {
    if (!listing_) {
      wait_until_distinct(stamp());
      listing_ = list_stacks(path_);
    }
    return *listing_;
  }
  [[nodiscard]] bool is_listed() const { return listing_.has_value(); }
  void release_listing() { listing_.reset(); }

 private:
  std::filesystem::path path_;
  // Taken before reading. If a file changes meanwhile, no later run has this stamp, so none finds the entry.
  std::optional<Stamp> stamp_;
  std::optional<Listing> listing_;
};

/// By their native spelling. Each is for one thread at a time.
using ScanPaths = std::map<std::string, ScanPath>;

inline ScanPaths scan_paths_of(const Roster& roster) {
  ScanPaths paths;
  for (const RosterEntry& entry : roster.entries) {
    for (const ScanRef& scan : entry.scans) paths.try_emplace(scan.path.native(), scan.path);
  }
  return paths;
}

}  // namespace mri
