#pragma once

#include "volumes/src/cache/fill.h"
#include "volumes/src/masks/numbering.h"

namespace mri {

/// Of those that are there.
std::vector<MaskNames> names_in(const std::vector<CacheEntry>& masks);

/// Finds each exam's mask in the cache, or prepares it on its stack's grid. A mask that is missing for --segment,
/// cannot be read or does not match its stack becomes a problem of its exam. Its warnings join the stack's. Segments of
/// one name get one value, however their files number them, and so do binary masks.
std::vector<std::vector<StackMask>> cache_masks(Roster& roster, CacheEntries& stacks, const DatasetRequest& request,
                                                Log& log);

/// Sets the data set's classes, with their names: those of the options, or else every value but 0 that its masks hold.
/// Throws if a mask holds another.
void find_mask_classes(Dataset& dataset, const DatasetRequest& request, Log& log);

}  // namespace mri
