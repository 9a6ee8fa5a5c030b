#pragma once

#include <string>

#include "base/internal/random.h"
#include "device/internal/cuda/warp_pixel.h"
#include "mri/base/option.h"
#include "mri/batching/augment.h"
#include "mri/volumes/cache.h"

namespace mri {

Options describe(AugmentOptions& options);

/// The transform of all a stack's slices: its intensity scaling, the input normalisation and one random draw.
SliceTransform draw_transform(const CachedStack& stack, const AugmentOptions& options, Random random);

/// Horizontal, vertical, or none where the axis runs across the slices.
Flip direction_in_slice(Flip flip, Plane plane);

/// What a flip does to a slice of this plane, such as "front and back". Throws if the plane is needed and unknown.
std::string mirrored_by(Flip flip, Plane plane);

}  // namespace mri
