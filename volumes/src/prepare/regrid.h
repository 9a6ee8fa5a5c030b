#pragma once

// Carrying values between a scan's own grid and the prepared one.

#include <span>

#include "volumes/src/prepare/prepared.h"

namespace mri {

/// A mask's nearest values on the grid of a prepared stack. Throws an Error unless the mask has that stack's source's
/// voxels, in any order and direction of axes, and holds whole numbers from 0 to 32,767.
PreparedStack prepare_mask(const Volume& mask, const Provenance& image, int size);

/// Whether such a mask has a labelled voxel outside the prepared stack.
bool is_cropped(const Volume& mask, const Provenance& image, int size);

/// The nearest of `prepared` [depth, size, size] for each voxel of the source; 0 where the network saw nothing.
template <class Value>
Volume on_source_grid(std::span<const Value> prepared, const Provenance& provenance, int size);

}  // namespace mri
