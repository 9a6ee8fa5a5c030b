#pragma once

#include <span>

#include "volumes/internal/prepare/prepared.h"

namespace mri {

/// The nearest of `prepared` [depth, size, size] for each voxel of the source; 0 where the network saw nothing.
template <class Value>
Volume on_source_grid(std::span<const Value> prepared, const Provenance& provenance, int size);

}  // namespace mri
