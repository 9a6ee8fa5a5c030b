#include "volumes/internal/cache/folder.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/internal/environment.h"
#include "mri/base/error.h"

namespace mri {

namespace fs = std::filesystem;

fs::path cache_folder(const fs::path& given) {
  if (!given.empty()) return with_home_expanded(given);
  const fs::path base = user_cache_folder();
  if (base.empty()) throw Error("Neither XDG_CACHE_HOME nor HOME is set. Name a folder for the cache with --cache.");
  return base / "mri-train";
}

fs::path make_cache_folder(const fs::path& given) {
  const fs::path folder = cache_folder(given);
  std::error_code failure;
  create_directories(folder, failure);
  if (failure) {
    throw Error(fmt::format("Cannot make the cache {}: {}. Name a folder that you can write to with --cache.",
                            folder.string(), failure.message()));
  }
  return absolute(folder);
}

std::string remedy_for_cache(const fs::path& folder) {
  if (access(folder.c_str(), W_OK) != 0)
    return "The cache is read-only, and lacks this entry. Name a folder that you can write to with --cache.";
  return "Make room, as `mri-train cache --prune GB` does, or name another folder with --cache.";
}

}  // namespace mri
