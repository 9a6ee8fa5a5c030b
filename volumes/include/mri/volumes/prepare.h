#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "mri/volumes/plane.h"

namespace mri {

/// ImageNet's, averaged over its three channels. A batch holds each grey less this mean, over this deviation.
inline constexpr double grey_mean = 0.449, grey_deviation = 0.226;

/// How a slice reaches `size` pixels when no spacing is given.
enum class Fit {
  scale,  ///< scale it to fit, keeping its proportions
  crop,   ///< take its centre
  /// All scans get one spacing, at which the training scans fit. One whose file gives no sizes is scaled to fit.
  common,
  automatic,  ///< `common` if any training scan has sizes, else `scale`
};

/// How a stack's values become greys.
struct Intensity {
  enum class Kind {
    percentile,  ///< its 1st percentile is black, and its 99th white
    zscore,      ///< the network sees mean 0 and deviation 1
    window,      ///< values are clipped to `low` and `high`, which are black and white in every stack
    robust,      ///< as `percentile`, but of the voxels that are not blanked out, and with loose hot voxels clipped
    automatic,   ///< `robust`, with `maps` for the series that are quantitative by their headers or names
  };
  Kind kind = Kind::automatic;
  double low = 0, high = 1;
  /// With `robust`, by series: the values that are black and white in all its stacks.
  std::map<std::string, std::array<double, 2>> maps = {};

  /// Whether a grey stands for the same value in every stack of some series.
  [[nodiscard]] bool keeps_values() const { return kind == Kind::window || !maps.empty(); }
};

/// How a stack as read becomes the network's input. Depth is never changed.
struct PrepareOptions {
  int size = 224;                 ///< pixels a side
  std::optional<double> spacing;  ///< millimetres a pixel: resample, then crop or pad
  Fit fit = Fit::automatic;
  std::optional<int> slice_axis;       ///< 0, 1 or 2, in the file's own order of axes
  Plane slice_plane = Plane::unknown;  ///< if known: cut every stack along the axis that comes nearest to this plane
  Intensity intensity = {};
  /// "mask" or a segmentation run. fit() and predict() then centre each exam's slices on what that shows.
  std::string crop_to = {};
  bool mirror_left = false;  ///< a stack whose Volume::side is left is mirrored, so that it shows a right limb
  bool registers = false;    ///< each series is aligned rigidly to its exam's first, and laid on that one's grid
  bool n4 = false;           ///< the bias field is divided out, except in quantitative maps
};

}  // namespace mri
