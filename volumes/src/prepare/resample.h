#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace mri {

/// Resamples one axis about its centre with a triangle filter, widened when shrinking so that nothing aliases.
class AxisResampler {
 public:
  /// `step` is an output pixel in source pixels. The output covers the source, or its central `limit` pixels. With a
  /// `centre`, which is a source index, it covers what the source has of the `limit` pixels around that.
  AxisResampler(int64_t source_count, double step, int limit, std::optional<double> centre = {});

  /// How many of the `limit` pixels come before the output.
  [[nodiscard]] int margin() const { return margin_; }
  [[nodiscard]] int count() const { return static_cast<int>(taps_.size()); }
  /// Where output pixel 0 lies, as a source index.
  [[nodiscard]] double start() const { return start_; }
  [[nodiscard]] double step() const { return step_; }

  /// From one row of the source to count() pixels.
  void across(const float* source, float* out) const;
  /// Output row `row`, from a source whose rows are as long as `out`.
  void down(const float* source, int row, std::span<float> out) const;

 private:
  struct Taps {
    int64_t first;  ///< source index
    size_t count;
    size_t weights;  ///< index into weights_
  };

  double step_;
  double start_;
  int margin_;
  std::vector<Taps> taps_;
  std::vector<float> weights_;
};

}  // namespace mri
