#pragma once

// Predicted and true masks from any tools, brought to one grid and one numbering.

#include <filesystem>
#include <functional>
#include <set>

#include "mri/base/log.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/masks/label_map.h"

namespace mri {

struct MaskPairFiles {
  std::filesystem::path predicted, truth;
};

struct MaskPair {
  LabelMap predicted, truth;  ///< on the truth's grid, extended to hold the prediction
  std::set<int> values;       ///< that either holds, but 0
};

/// Returns the classes: those `given`, or else all that the masks hold. `visit` gets each pair's place, on several
/// threads. If the files number their classes in different ways, it gets each again, and the last time counts.
std::vector<MaskClass> read_mask_pairs(const std::vector<MaskPairFiles>& files, const std::vector<MaskClass>& given,
                                       const std::vector<double>& unknown, Log& log,
                                       const std::function<void(size_t, MaskPair)>& visit);

}  // namespace mri
