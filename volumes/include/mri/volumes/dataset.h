#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "mri/volumes/cache.h"
#include "mri/volumes/log.h"
#include "mri/volumes/manifest.h"
#include "mri/volumes/prepare.h"

namespace mri {

struct SkippedExam {
  std::string id;
  std::string reason;
};

/// Exams whose stacks are all read, prepared and cached.
struct Dataset {
  Manifest manifest;
  std::vector<std::vector<CachedStack>> stacks;  ///< by exam, then by series
  std::vector<SkippedExam> skipped;              ///< left out under DataOptions::skip_bad
};

enum class Purpose {
  /// Every label asked for must exist. With no split column, a fifth of the patients is held out as `valid`.
  fit,
  /// A label that the data lacks is unknown, `data` may be one scan, and no split is made up.
  predict,
};

struct DatasetRequest {
  DataOptions data;
  PrepareOptions prepare;
  Purpose purpose = Purpose::fit;
  std::vector<Split> splits;    ///< the splits whose scans are needed; empty: all. Other exams are left out.
  std::filesystem::path cache;  ///< empty: mri-train in $XDG_CACHE_HOME or ~/.cache
  int threads = 0;              ///< 0: every core
};

/// Reads a manifest or a folder in MRNet's layout, and fills the cache. Throws one Error that lists every bad row.
Dataset open_dataset(const std::filesystem::path& data, const DatasetRequest& request, Log& log);

}  // namespace mri
