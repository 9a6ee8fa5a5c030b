#include "mri/volumes/cache_usage.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <vector>

#include "base/internal/files.h"
#include "mri/base/error.h"
#include "volumes/internal/cache/folder.h"
#include "volumes/src/cache/claims.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

struct StoredFile {
  fs::path path;
  CacheShare* share;  // null for what always goes
  int64_t bytes;
  std::pair<int64_t, int64_t> last_use;
};

void count(CacheShare& share, int64_t bytes, int sign = 1) {
  share.files += sign;
  share.bytes += sign * bytes;
}

// --cache may name a folder that holds other things, so a name must be one that we give.
bool has_name_of_hashes(const fs::path& file, size_t least) {
  const std::string stem = file.stem();
  return stem.size() >= least && stem.find_first_not_of("0123456789abcdef-.") == std::string::npos;
}

std::vector<StoredFile> stored_files(CacheUsage& usage) {
  constexpr int64_t longest_write_seconds = 3600;
  std::vector<StoredFile> files;
  for (const fs::path& file : fs::directory_iterator(usage.folder)) {
    struct stat status{};
    if (lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    // A few bytes that spare a run the reading of headers, and are not worth counting.
    const bool is_survey = file.extension() == ".survey";
    CacheShare* share = file.extension() == ".stack"      ? &usage.stacks
                        : file.extension() == ".mask"     ? &usage.masks
                        : file.extension() == ".features" ? &usage.features
                                                          : nullptr;
    const bool abandoned = is_partial(file) && std::time(nullptr) - status.st_mtim.tv_sec > longest_write_seconds;
    if (share != nullptr || is_survey ? has_name_of_hashes(file, 16) : abandoned && has_name_of_hashes(file, 11))
      files.push_back({file, share, status.st_size, {status.st_atim.tv_sec, status.st_atim.tv_nsec}});
  }
  std::ranges::sort(files, {}, [](const StoredFile& file) { return std::tie(file.last_use, file.path); });
  return files;
}

}  // namespace

CacheUsage review_cache(const fs::path& folder, std::optional<int64_t> most_bytes) {
  CacheUsage usage{absolute(cache_folder(folder))};
  if (!exists(usage.folder)) return usage;
  if (!is_directory(usage.folder))
    throw Error(fmt::format("{} is no folder. Name the cache with --cache.", usage.folder.string()));
  const Claims claims(usage.folder, most_bytes.has_value());
  usage.jobs = claims.jobs();
  const std::vector<StoredFile> files = stored_files(usage);
  for (const StoredFile& file : files) {
    if (file.share != nullptr) count(*file.share, file.bytes);
    if (claims.cover(file.path)) count(usage.in_use, file.bytes);
  }
  for (const StoredFile& file : files) {
    if (!most_bytes || claims.cover(file.path) || (file.share != nullptr && usage.bytes() <= *most_bytes)) continue;
    std::error_code failure;
    fs::remove(file.path, failure);
    if (file.path.extension() != ".survey") count(failure ? usage.not_removable : usage.removed, file.bytes);
    if (!failure && file.share != nullptr) count(*file.share, file.bytes, -1);
  }
  return usage;
}

}  // namespace mri
