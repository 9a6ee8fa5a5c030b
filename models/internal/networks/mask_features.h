#pragma once

// What a head sees of a predicted mask. Stored models depend on every number here.

#include "models/internal/networks/mask_decoder.h"
#include "mri/batching/batch.h"

namespace mri {

/// For each class.
inline constexpr int64_t shape_measures = 10, place_measures = 3;

/// With the ml before them, as tables call them.
inline constexpr std::array<const char*, 1 + shape_measures + place_measures> mask_measure_names = {
    "ml",
    "cube_root_ml",
    "thickness_mm",
    "section_mm",
    "largest_section_mm",
    "roughness",
    "fills_small_square",
    "fills_large_square",
    "spread_x",
    "spread_y",
    "spread_z",
    "place_x",
    "place_y",
    "place_z"};

/// Each class by itself if there are few, else all together; and a ring around them.
inline int64_t count_regions(int64_t classes) { return (classes <= 6 ? classes : 1) + 1; }

/// From a MaskDecoder's logits, for slices of `size` pixels. Side by side for each stack: each class's ml, the measures
/// of shape, those of place, and for each of the maps in turn its mean within each region.
at::Tensor mask_features(const at::Tensor& logits, const FrozenMaps& maps, const Batch& batch, int64_t size);

}  // namespace mri
