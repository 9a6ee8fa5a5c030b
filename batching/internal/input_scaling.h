#pragma once

namespace mri {

/// A network sees (grey - mean) / deviation, for greys from 0 to 1.
struct InputScaling {
  double mean = 0;
  double deviation = 1;

  bool operator==(const InputScaling&) const = default;
};

/// That of Batch::slices: ImageNet's, averaged over its three channels. One pair for all three makes it exact to sum a
/// first layer's kernels.
inline constexpr InputScaling batch_scaling{0.449, 0.226};

}  // namespace mri
