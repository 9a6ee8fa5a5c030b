#pragma once

#include <optional>

namespace mri {

/// What a random flip mirrors. An anatomical axis is mirrored only in the stacks whose slices contain it.
enum class Flip { none, horizontal, vertical, left_right, front_back, head_foot };

/// Each is drawn uniformly within plus or minus its value, once for each stack and epoch. 0 turns it off.
struct AugmentOptions {
  bool enabled = true;
  double rotation = 15;    ///< degrees
  double shift = 0.08;     ///< share of the slice's side
  double scale = 0.05;     ///< share of the size
  double contrast = 0.15;  ///< share of the contrast about mid-grey
  Flip flip = Flip::none;  ///< since a label or a mask may depend on the side
  /// The share of stacks that are rotated, shifted and scaled. Resampling blurs, so the rest show a model the sharp
  /// slices that it will be given.
  double move_share = 1;

  // What scanners do to a picture. Each of these is given to three stacks in ten.
  double gamma = 0;           ///< greys are raised to a power whose logarithm is within this
  double bias_field = 0;      ///< the logarithm of a smooth gain across the stack
  double noise = 0;           ///< the highest deviation, as a share of black to white
  double blur = 0;            ///< the highest deviation of a Gaussian, in pixels
  double low_resolution = 0;  ///< the highest share of the pixels along a side that is lost
  double warp = 0;            ///< the furthest that a smooth warp moves a pixel, as a share of the side
  /// Degrees out of the slices' plane, about each of its axes, for half of the stacks. It suits thin slices.
  double tilt = 0;
};

/// Which slices a training step sees. Evaluation sees them all.
struct SamplingOptions {
  std::optional<int> slices = {};  ///< at most so many of each stack, drawn anew in each epoch; with masks, in one run
  double drop_series = 0;          ///< the chance that a stack is left out; an exam always keeps one
};

}  // namespace mri
