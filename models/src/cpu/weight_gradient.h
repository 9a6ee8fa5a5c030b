#pragma once

#include <span>

#include "models/src/cpu/aligned_vector.h"
#include "models/src/cpu/avx512_kernels.h"

namespace mri::cpu {

/// The gradient of a convolution's weights, for panel_channels of its output channels at a time. oneDNN's forward
/// pass runs at the CPU's peak, but its pass for this does not, and cannot leave slices out. All arrays are
/// channels-last.
template <class Lanes>
class WeightGradient {
 public:
  using T = Lanes::Value;

  WeightGradient(MapShape input, MapShape output, int64_t kernel, int64_t stride, int64_t padding);

  /// Sums over `slices`. `gradient` and `of_weight` point to the panel's first channel.
  void operator()(const T* gradient, const T* input, std::span<const int64_t> slices, float* of_weight);

 private:
  void add_group(const T* gradient, const T* input, std::span<const int64_t> slices);
  void write_by_channel(float* of_weight) const;
  [[nodiscard]] int64_t framed_offset(int64_t frame, int64_t row, int64_t column) const {
    return ((frame * (input_.height + 2 * padding_) + row) * (input_.width + 2 * padding_) + column) * input_.channels;
  }

  MapShape input_;
  MapShape output_;
  int64_t padding_;
  int64_t kernel_size_;
  int64_t frames_;                // a group's slices, or pairs of them; small maps need several to fill a panel
  AlignedVector<Lane> framed_;    // their input with the convolution's padding, so that no window needs clipping
  std::vector<int32_t> windows_;  // where each of their output pixels' windows begins in framed_
  std::vector<int32_t> taps_;     // each weight's place in a window, filled up to whole tiles
  AlignedVector<Lane> panel_;     // the gradient of some of those pixels
  AlignedVector<float> sums_;     // by tap, then channel
};

}  // namespace mri::cpu
