#pragma once

#include <vector>

#include "models/src/cpu/kernels.h"

namespace mri::cpu {

/// The backward pass of a stride-1 convolution, one slice at a time, at a cost in proportion to the nonzero gradients.
/// All arrays are channels-last, and the input's channels are a multiple of term_width.
class SparseGradient {
 public:
  SparseGradient(MapShape input, int64_t out_channels, int64_t kernel, int64_t padding);

  /// Sets `of_input` and adds to `of_weight`. T is float or c10::BFloat16.
  template <class T>
  void operator()(const T* gradient, const T* input, const float* weight, T* of_input, float* of_weight);

 private:
  template <class T>
  void collect_terms(const T* gradient);
  void apply_terms(const float* weight, float* of_weight);
  [[nodiscard]] int64_t framed_offset(int64_t row, int64_t column) const {
    return (row * framed_width_ + column) * input_.channels;
  }

  MapShape input_;
  MapShape output_;
  int64_t kernel_;
  int64_t padding_;
  int64_t framed_width_;
  std::vector<float> framed_input_;  // with the convolution's padding, so that no window needs clipping
  std::vector<float> framed_result_;
  std::vector<Term> by_pixel_;  // offsets into the weights
  std::vector<int64_t> pixel_starts_;
  std::vector<std::vector<Term>> by_channel_;  // offsets into framed_input_
};

}  // namespace mri::cpu
