#pragma once

#include <span>

#include "volumes/internal/prepare/prepared.h"

namespace mri {

/// The nearest of `prepared` [depth, size, size] for each voxel of the source; 0 where the network saw nothing.
template <class Value>
Volume on_source_grid(std::span<const Value> prepared, const Provenance& provenance, int size);

/// The indices, which need not be whole, at which `point` lies in `grid`.
Point index_of(const Grid& grid, const Point& point);

/// `volume` on another grid, by where both lie in the patient. Beyond its edge it has its lowest value. Throws if it
/// cannot be placed there.
Volume on_grid(Volume volume, const Grid& grid);

/// A prepared slice's index along the scan's own slice axis, from 0.
int64_t index_in_scan(const Provenance& provenance, int64_t slice);

}  // namespace mri
