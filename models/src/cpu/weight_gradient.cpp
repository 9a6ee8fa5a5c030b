#include "models/src/cpu/weight_gradient.h"

#include <algorithm>

namespace mri::cpu {
namespace {

// Enough to make up for loading and storing a tile's sums, and few enough for the second-level cache.
constexpr int64_t panel_pixels = 256;

}  // namespace

template <class Lanes>
WeightGradient<Lanes>::WeightGradient(MapShape input, MapShape output, int64_t kernel, int64_t stride, int64_t padding)
    : input_(input),
      output_(output),
      padding_(padding),
      kernel_size_(kernel * kernel * input.channels),
      frames_(std::max<int64_t>(1, panel_pixels / 2 / (output.height * output.width))),
      framed_(framed_offset(frames_, 0, 0)),
      taps_((kernel_size_ + tile_taps - 1) / tile_taps * tile_taps),
      panel_(panel_pixels * panel_channels),
      sums_(taps_.size() * panel_channels) {
  for (int64_t frame = 0; frame < frames_; ++frame) {
    for (int64_t row = 0; row < output.height; ++row) {
      for (int64_t column = 0; column < output.width; ++column)
        windows_.push_back(static_cast<int32_t>(framed_offset(frame, row * stride, column * stride)));
    }
  }
  const int64_t kernel_row = kernel * input.channels;
  for (int64_t tap = 0; tap < kernel_size_; ++tap)
    taps_[tap] = static_cast<int32_t>(framed_offset(0, tap / kernel_row, 0) + tap % kernel_row);
}

template <class Lanes>
void WeightGradient<Lanes>::add_group(const T* gradient, const T* input, std::span<const int64_t> slices) {
  const auto pack = [&](const T* maps, MapShape shape, int64_t frame, int64_t pixel, auto... what) {
    const auto of = [&](int64_t index) {
      return index < std::ssize(slices) ? maps + (slices[index] * shape.height * shape.width + pixel) * shape.channels
                                        : nullptr;
    };
    Lanes::pack(of(frame * Lanes::slices), of(frame * Lanes::slices + 1), what...);
  };
  const int64_t frames = (std::ssize(slices) + Lanes::slices - 1) / Lanes::slices;
  const int64_t row_size = input_.width * input_.channels;
  for (int64_t frame = 0; frame < frames; ++frame) {
    for (int64_t row = 0; row < input_.height; ++row) {
      pack(input, input_, frame, row * input_.width, 1, row_size, row_size,
           framed_.data() + framed_offset(frame, row + padding_, padding_));
    }
  }

  // A panel holds a part of one frame, or whole frames.
  const int64_t pixels = output_.height * output_.width;
  for (int64_t first = 0; first < pixels; first += panel_pixels) {
    const int64_t count = std::min(panel_pixels, pixels - first);
    for (int64_t frame = 0; frame < frames; ++frame) {
      pack(gradient, output_, frame, first, count, panel_channels, output_.channels,
           panel_.data() + frame * count * panel_channels);
    }
    for (int64_t tap = 0; tap < std::ssize(taps_); tap += tile_taps) {
      Lanes::add_tile(panel_.data(), framed_.data(), windows_.data() + first, frames * count, taps_.data() + tap,
                      sums_.data() + tap * panel_channels);
    }
  }
}

template <class Lanes>
void WeightGradient<Lanes>::write_by_channel(float* of_weight) const {
  constexpr int64_t block = 64;  // taps, whose sums fit the first-level cache
  for (int64_t first = 0; first < kernel_size_; first += block) {
    const int64_t last = std::min(first + block, kernel_size_);
    for (int64_t channel = 0; channel < panel_channels; ++channel) {
      for (int64_t tap = first; tap < last; ++tap)
        of_weight[channel * kernel_size_ + tap] = sums_[tap * panel_channels + channel];
    }
  }
}

template <class Lanes>
void WeightGradient<Lanes>::operator()(const T* gradient, const T* input, std::span<const int64_t> slices,
                                       float* of_weight) {
  std::ranges::fill(sums_, 0.0F);
  const size_t group = frames_ * Lanes::slices;
  for (size_t first = 0; first < slices.size(); first += group)
    add_group(gradient, input, slices.subspan(first, std::min(group, slices.size() - first)));
  write_by_channel(of_weight);
}

template class WeightGradient<Avx2Lanes>;
template class WeightGradient<Avx512Lanes<float>>;
template class WeightGradient<Avx512Lanes<uint16_t>>;

}  // namespace mri::cpu
