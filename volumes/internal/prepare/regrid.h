#pragma once

#include <span>

#include "volumes/internal/prepare/prepared.h"

namespace mri {

/// The nearest of `prepared` [depth, size, size] for each voxel of the source; 0 where the network saw nothing.
template <class Value>
Volume on_source_grid(std::span<const Value> prepared, const Provenance& provenance, int size);

/// A prepared slice's index along the scan's own slice axis, from 0.
int64_t index_in_scan(const Provenance& provenance, int64_t slice);

}  // namespace mri
