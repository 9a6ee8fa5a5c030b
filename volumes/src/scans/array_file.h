#pragma once

#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/scalars.h"

namespace mri::scans {

/// Volumes that lie end to end in a file, as in NIfTI and .npy.
struct ArrayFile {
  std::filesystem::path file;
  bool compressed = false;
  int64_t offset = 0;
  ScalarType type;
  Rescale rescale;
  int64_t volumes = 1;
  bool last_axis_fastest = false;
};

/// A copy of `common` for each volume, with its source. Refuses a file that is too short for them.
std::vector<StackInfo> list_volumes(const ArrayFile& array, const StackInfo& common);

}  // namespace mri::scans
