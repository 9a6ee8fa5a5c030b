#pragma once

#include "models/src/cpu/aligned_vector.h"
#include "models/src/cpu/kernels.h"

namespace mri::cpu {

/// The backward pass of a stride-1 convolution, one slice at a time, at a cost in proportion to the nonzero gradients.
/// All arrays are channels-last, and the input's channels are a multiple of term_width. T is float, or uint16_t for the
/// bits of bfloat16.
template <class T>
class SparseGradient {
 public:
  SparseGradient(MapShape input, int64_t out_channels, int64_t kernel, int64_t padding);

  /// Sets `of_input` and adds to `of_weight`.
  void operator()(const T* gradient, const T* input, const T* weight, T* of_input, float* of_weight);

 private:
  void collect_terms(const T* gradient);
  void apply_terms(const T* weight, float* of_weight);
  [[nodiscard]] int64_t framed_offset(int64_t row, int64_t column) const {
    return (row * framed_width_ + column) * input_.channels;
  }

  MapShape input_;
  MapShape output_;
  int64_t kernel_;
  int64_t padding_;
  int64_t framed_width_;
  AlignedVector<T> framed_input_;  // with the convolution's padding, so that no window needs clipping
  AlignedVector<float> framed_result_;
  std::vector<Term> by_pixel_;  // offsets into the weights
  std::vector<int64_t> pixel_starts_;
  std::vector<std::vector<Term>> by_channel_;  // offsets into framed_input_
};

}  // namespace mri::cpu
