#pragma once

#include "mri/volumes/prepare.h"

namespace mri {

/// A network sees (grey - mean) / deviation, for greys from 0 to 1.
struct InputScaling {
  double mean = 0;
  double deviation = 1;

  bool operator==(const InputScaling&) const = default;
};

/// That of Batch::slices. One pair for all three channels makes it exact to sum a first layer's kernels.
inline constexpr InputScaling batch_scaling{grey_mean, grey_deviation};

}  // namespace mri
