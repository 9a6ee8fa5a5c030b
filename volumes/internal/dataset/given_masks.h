#pragma once

// Masks as the user gave them, on their scans' own grids.

#include "mri/volumes/dataset.h"
#include "volumes/internal/masks/label_map.h"

namespace mri {

/// With Dataset::mask_values. Nothing if the stack has no mask.
std::optional<LabelMap> given_mask(const Dataset& dataset, size_t exam, size_t series);

/// A mask as the network sees it, on a grid that counts voxels.
LabelMap prepared_mask(const CachedStack& mask);

}  // namespace mri
