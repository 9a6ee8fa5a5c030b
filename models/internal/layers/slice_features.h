#pragma once

// From a slice's maps to its features, by ModelDescription::spatial_pooling.

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

namespace mri {

/// [slices, features] float32. "max" and "mean" give one for each channel of `maps`. "layout" gives both, then each
/// channel's lean to the right and downwards, and then a thumbnail of `slices`.
at::Tensor slice_features(const std::string& pooling, const at::Tensor& maps, const at::Tensor& slices);

/// How many features each of those kinds has, in order.
std::vector<int64_t> kinds_of_feature(const std::string& pooling, int64_t channels);

}  // namespace mri
