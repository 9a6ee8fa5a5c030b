#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mri/volumes/cache.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/prepare/prepared.h"

namespace mri {

/// Rises whenever the layout of an entry, or the way a stack is prepared, changes.
inline constexpr uint32_t cache_version = 4;

/// What the reader had to say of a stack, kept so that a second run hears it too.
struct Remarks {
  std::string scanner = {};
  std::vector<std::string> notes = {};
  std::vector<std::string> warnings = {};
  std::optional<double> b_value = {};
  std::string frame_of_reference = {};
  std::vector<MaskClass> segments = {};  ///< of a mask, as in Mask
  bool goes_by_name = false;
  std::vector<int> values = {};
  std::vector<std::string> structure_files = {};
};

/// All that one file of the cache holds, apart from its voxels.
struct CacheEntry {
  CachedStack stack = {};
  Provenance provenance = {};
  bool blank = false;
  Remarks remarks = {};
};

struct HeldStack {
  CacheEntry entry;
  std::string voxels;
};

/// By exam, then by series. A stack that is absent or unreadable has depth 0.
using CacheEntries = std::vector<std::vector<CacheEntry>>;

/// Throws an Error that names the cause and --cache.
CacheEntry write_entry(const std::filesystem::path& file, const PreparedStack& stack, Remarks remarks);

/// Likewise, in memory.
CacheEntry hold_entry(PreparedStack stack, Remarks remarks);

/// Nothing if the file is missing, damaged or of another version. Otherwise marks it as used just now.
std::optional<CacheEntry> read_entry(const std::filesystem::path& file);

/// The entry of a stack that a Dataset holds. Throws if it has gone since.
CacheEntry entry_of(const CachedStack& stack);

}  // namespace mri
