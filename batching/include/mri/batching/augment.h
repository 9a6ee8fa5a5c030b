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
  Flip flip = Flip::horizontal;
  /// The share of stacks that are rotated, shifted and scaled. Resampling blurs, so the rest show a model the sharp
  /// slices that it will be given.
  double move_share = 1;
};

/// Which slices a training step sees. Evaluation sees them all.
struct SamplingOptions {
  std::optional<int> slices = {};  ///< at most so many of each stack, drawn anew in each epoch
  double drop_series = 0;          ///< the chance that a stack is left out; an exam always keeps one
};

}  // namespace mri
