#pragma once

// From a slice's maps to its features, by ModelDescription::spatial_pooling.

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "mri/models/classifier.h"

namespace mri {

/// What a horizontal flip does to features that tell one side of a slice from the other.
enum class Sidedness {
  none,
  turns_sign,
  swaps_pairs,  ///< the first with the second, and so on
};

/// Features that belong together.
struct FeatureKind {
  at::Tensor values;  ///< [slices, any] float32
  Sidedness sidedness = Sidedness::none;
};

/// For "max" and "mean": [slices, channels] float32.
at::Tensor pooled_maps(const std::string& pooling, const at::Tensor& maps);

/// For "layout", from an encoder's stages and the slices that it saw. The first kind is the last stage's mean.
std::vector<FeatureKind> layout_features(const std::vector<at::Tensor>& stages, const at::Tensor& slices,
                                         bool pools_centre);

/// Where those kinds lie among the features of a slice.
std::vector<Classifier::FeatureRange> layout_ranges(const Encoder& encoder, bool pools_centre);

/// The aggregator "layout", from [slices, width] to [stacks, (2 + cosines) * width]: the integral over depth in units
/// of `unit` mm, the maximum, and the means under cosines of 0, 1, 2 and more half waves along the stack.
at::Tensor layout_of_stacks(const at::Tensor& features, const Batch& batch, int64_t unit, int64_t cosines);

/// What needs no encoder: a thumbnail, and how much of a slice is bright, dark or round, and where.
std::vector<FeatureKind> grey_features(const at::Tensor& slices);

}  // namespace mri
