#include "models/src/cpu/sparse_gradient.h"

#include <c10/util/BFloat16.h>

#include <algorithm>

#include "models/src/cpu/avx512_kernels.h"

namespace mri::cpu {
namespace {

float widened(float value) { return value; }
float widened(uint16_t bits) { return c10::BFloat16(bits, c10::BFloat16::from_bits()); }

void copy_rounded(const float* from, int64_t count, float* to) { std::copy_n(from, count, to); }
void copy_rounded(const float* from, int64_t count, uint16_t* to) {
  std::transform(from, from + count, to, [](float value) { return c10::BFloat16(value).x; });
}

}  // namespace

template <class T>
SparseGradient<T>::SparseGradient(MapShape input, int64_t out_channels, int64_t kernel, int64_t padding)
    : input_(input),
      output_{input.height + 2 * padding - kernel + 1, input.width + 2 * padding - kernel + 1, out_channels},
      kernel_(kernel),
      padding_(padding),
      framed_width_(input.width + 2 * padding),
      framed_input_((input.height + 2 * padding) * framed_width_ * input.channels),
      framed_result_(framed_input_.size()),
      by_pixel_(output_.height * output_.width * out_channels),
      pixel_starts_(output_.height * output_.width + 1),
      by_channel_(out_channels) {}

template <class T>
void SparseGradient<T>::collect_terms(const T* gradient) {
  const int64_t kernel_size = kernel_ * kernel_ * input_.channels;
  for (std::vector<Term>& terms : by_channel_) terms.clear();
  int64_t count = 0;
  for (int64_t pixel = 0; pixel < output_.height * output_.width; ++pixel) {
    // Without a branch, which would be mispredicted at every nonzero value. The offset holds the channel for now.
    for (int64_t channel = 0; channel < output_.channels; ++channel) {
      const float value = widened(*gradient++);
      by_pixel_[count] = {static_cast<int32_t>(channel), value};
      count += value != 0 ? 1 : 0;
    }
    pixel_starts_[pixel + 1] = count;
    const auto window = static_cast<int32_t>(framed_offset(pixel / output_.width, pixel % output_.width));
    for (int64_t i = pixel_starts_[pixel]; i < count; ++i) {
      by_channel_[by_pixel_[i].offset].push_back({window, by_pixel_[i].value});
      by_pixel_[i].offset *= static_cast<int32_t>(kernel_size);
    }
  }
}

template <class T>
void SparseGradient<T>::apply_terms(const T* weight, float* of_weight) {
  const int64_t kernel_row = kernel_ * input_.channels;
  const int64_t kernel_size = kernel_ * kernel_row;
  // One row of every kernel at a time, since those rows together fit the second-level cache.
  for (int64_t down = 0; down < kernel_; ++down) {
    const int64_t* start = pixel_starts_.data();
    for (int64_t row = 0; row < output_.height; ++row) {
      for (int64_t column = 0; column < output_.width; ++column, ++start) {
        add_terms(by_pixel_.data() + start[0], start[1] - start[0], weight + down * kernel_row, kernel_row,
                  framed_result_.data() + framed_offset(row + down, column));
      }
    }
  }
  for (int64_t channel = 0; channel < output_.channels; ++channel) {
    const std::vector<Term>& terms = by_channel_[channel];
    for (int64_t down = 0; down < kernel_; ++down) {
      add_terms(terms.data(), std::ssize(terms), framed_input_.data() + framed_offset(down, 0), kernel_row,
                of_weight + channel * kernel_size + down * kernel_row);
    }
  }
}

template <class T>
void SparseGradient<T>::operator()(const T* gradient, const T* input, const T* weight, T* of_input, float* of_weight) {
  const int64_t row_size = input_.width * input_.channels;
  for (int64_t row = 0; row < input_.height; ++row) {
    std::copy_n(input + row * row_size, row_size, framed_input_.data() + framed_offset(row + padding_, padding_));
  }
  std::ranges::fill(framed_result_, 0.0F);
  collect_terms(gradient);
  apply_terms(weight, of_weight);
  for (int64_t row = 0; row < input_.height; ++row) {
    copy_rounded(framed_result_.data() + framed_offset(row + padding_, padding_), row_size, of_input + row * row_size);
  }
}

template class SparseGradient<float>;
template class SparseGradient<uint16_t>;

}  // namespace mri::cpu
