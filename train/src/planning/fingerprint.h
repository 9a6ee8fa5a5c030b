#pragma once

// What the training exams are like, as far as it decides how to prepare them.

#include "mri/volumes/dataset.h"

namespace mri {

/// Lengths are in mm, or in pixels unless `has_sizes`.
struct Fingerprint {
  bool has_sizes = true;  ///< all scans do
  bool some_have_sizes = false;
  double pixel = 1;                    ///< the median width
  double field = 0;                    ///< the side of a centred square that holds 19 slices in 20
  double field_of_body = 0;            ///< likewise, for what is not air in them
  double widest = 0, widest_body = 0;  ///< as those two, for all slices
  double widest_mask = 0;
  /// Likewise, for all of every mask, if there are enough of those to go by.
  std::optional<double> field_of_masks = {};
  /// The side of a square around a mask, wherever that lies, for 9 masks in 10. In folds, the least of any fold's.
  std::optional<double> organ = {};
  bool has_thin_slices = false;  ///< about as thick as a pixel is wide, and a quarter as many as a slice has rows
  int depth = 1;                 ///< the median of an exam's slices
  int deepest = 1;
  int channels = 1;  ///< the series in each of those slices, where they are channels
  int exams = 0;
  /// If the voxels are about cubes: a plane whose square slices would waste clearly fewer pixels than the present ones.
  Plane leaner_plane = Plane::unknown;
};

/// `dataset` shows whole slices, at any size.
Fingerprint fingerprint_of(const Dataset& dataset);

/// The value that this share of them is not above.
double quantile_of(std::vector<double> values, double share);

}  // namespace mri
