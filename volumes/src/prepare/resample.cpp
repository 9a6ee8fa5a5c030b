#include "volumes/src/prepare/resample.h"

#include <algorithm>
#include <cmath>

namespace mri {

AxisResampler::AxisResampler(int64_t source_count, double step, int limit, std::optional<double> centre) : step_(step) {
  const auto length = static_cast<double>(source_count);
  // Headers round their spacing. A drift of under a hundredth of a pixel is no reason to blur the whole picture.
  if (std::abs(step_ - 1) * length < 0.01) step_ = 1;
  double count = std::clamp<double>(std::round(length / step_), 1, limit);
  start_ = (length - 1 - (count - 1) * step_) / 2;
  if (step_ == 1) start_ = std::floor(start_);
  margin_ = (limit - static_cast<int>(count)) / 2;
  if (centre) {
    double first = std::clamp(*centre, 0.0, length - 1) - (limit - 1) * step_ / 2;
    if (step_ == 1) first = std::floor(first + 0.5);
    margin_ = static_cast<int>(std::clamp(std::ceil((-0.5 - first) / step_), 0.0, limit - 1.0));
    start_ = first + margin_ * step_;
    count = std::clamp<double>(std::floor((length - 0.5 - start_) / step_) + 1, 1, limit - margin_);
  }

  const double radius = std::max(step_, 1.0);
  for (int pixel = 0; pixel < count; ++pixel) {
    const double middle = std::clamp(start_ + pixel * step_, 0.0, length - 1);
    const auto first = static_cast<int64_t>(std::max(std::floor(middle - radius) + 1, 0.0));
    const auto last = static_cast<int64_t>(std::min(std::ceil(middle + radius) - 1, length - 1));
    const auto weight = [&](int64_t index) { return 1 - std::abs(static_cast<double>(index) - middle) / radius; };
    double total = 0;
    for (int64_t index = first; index <= last; ++index) total += weight(index);
    taps_.push_back({first, static_cast<size_t>(last - first + 1), weights_.size()});
    for (int64_t index = first; index <= last; ++index) weights_.push_back(static_cast<float>(weight(index) / total));
  }
}

void AxisResampler::across(const float* source, float* out) const {
  if (step_ == 1) {
    std::copy_n(source + taps_[0].first, taps_.size(), out);
    return;
  }
  for (const Taps& taps : taps_) {
    float sum = 0;
    for (size_t tap = 0; tap < taps.count; ++tap) sum += weights_[taps.weights + tap] * source[taps.first + tap];
    *out++ = sum;
  }
}

void AxisResampler::down(const float* source, int row, std::span<float> out) const {
  const Taps& taps = taps_[row];
  std::ranges::fill(out, 0.0F);
  for (size_t tap = 0; tap < taps.count; ++tap) {
    const float weight = weights_[taps.weights + tap];
    const float* line = source + (taps.first + tap) * out.size();
    for (size_t column = 0; column < out.size(); ++column) out[column] += weight * line[column];
  }
}

}  // namespace mri
