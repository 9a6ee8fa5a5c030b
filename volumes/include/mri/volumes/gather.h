#pragma once

// From a DICOM export to a manifest.

#include <filesystem>

#include "mri/base/log.h"
#include "mri/base/option.h"
#include "mri/volumes/manifest.h"

namespace mri {

struct GatherOptions {
  /// Of these, `label_table`, `join`, `encoding` and `sheet` count. `select` overrules: "t1c:description=*gd*" puts
  /// such series in that slot, and "none:" leaves them out.
  DataOptions data;
  int within_days = 90;  ///< for a join by date
  int threads = 0;       ///< 0: every core
};

std::vector<OptionGroup> describe(GatherOptions& options);

/// Writes `out`, with a row for each study and a column for each contrast, and beside it the key file with the
/// identifiers. Returns a text that shows where each protocol went. It reads headers only.
std::string gather(const std::filesystem::path& root, const std::filesystem::path& out, const GatherOptions& options,
                   Log& log);

}  // namespace mri
