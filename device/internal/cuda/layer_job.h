#pragma once

// What follows a convolution on a GPU, and its gradient, each in one pass over a channels-last map. Threads share
// nothing, so the host can test all but the launch by running them one after another.

#include <cstdint>

#include "device/internal/cuda/host_device.h"

namespace mri::cuda {

/// Plain pointers, so that nvcc never sees libtorch's headers. All are aligned to 16 bytes.
struct LayerJob {
  enum class Kind {
    activate,           ///< out = in + bias + residual, then ReLU if asked. `out` may be `in`
    activate_gradient,  ///< out = in where `activated` is positive. Without ReLU there is only `sums` to make
    pool,               ///< out = ReLU(in's 3 x 3 max pool of stride 2 + bias), and `taps` unless null
    pool_gradient,      ///< sends `in` back to where `taps` point
  };
  enum class Type { fp32, bf16, fp16 };

  /// Channels that a thread takes at once. `channels` is a multiple of it.
  static constexpr int group = 8;

  Kind kind;
  Type type;
  int slices, height, width, channels;  ///< of the convolution's output
  bool relu = true;
  int pooled_height = 0, pooled_width = 0, padding = 0;
  /// Threads for each group of channels. Each takes every so-manieth place.
  int walkers = 0;

  const void* in = nullptr;
  void* out = nullptr;
  const float* bias = nullptr;
  const void* residual = nullptr;
  const void* activated = nullptr;
  uint8_t* taps = nullptr;  ///< each maximum's place in its window
  float* sums = nullptr;    ///< [walkers, channels]: the parts of the bias's gradient

  /// The pool's gradient is made in cells of 2 x 2 pixels, which lie under the same four windows.
  [[nodiscard]] MRI_HOST_DEVICE int cells(int pixels) const { return (pixels + padding + 1) / 2; }
  [[nodiscard]] MRI_HOST_DEVICE int places() const {
    if (kind == Kind::pool) return slices * pooled_height * pooled_width;
    return slices * (kind == Kind::pool_gradient ? cells(height) * cells(width) : height * width);
  }
  [[nodiscard]] MRI_HOST_DEVICE int threads() const { return walkers * (channels / group); }
};

/// One thread's share of a job, for values of type T.
template <class T>
class LayerThread {
 public:
  MRI_HOST_DEVICE LayerThread(const LayerJob& job, int number)
      : job_(job), groups_(job.channels / group), group_(number % groups_), walker_(number / groups_) {}

  template <LayerJob::Kind kind>
  MRI_HOST_DEVICE void run() {
    using Kind = LayerJob::Kind;
    constexpr bool forward = kind == Kind::activate || kind == Kind::pool;
    if constexpr (forward) by_channel_ = load<float>(job_.bias, 0);
    const int places = job_.places();
    for (int place = walker_; place < places; place += job_.walkers) {
      if constexpr (kind == Kind::activate) activate(place);
      if constexpr (kind == Kind::activate_gradient) activate_gradient(place);
      if constexpr (kind == Kind::pool) pool(place);
      if constexpr (kind == Kind::pool_gradient) pool_gradient(place);
    }
    if constexpr (!forward) store<float>(by_channel_, job_.sums, walker_);
  }

 private:
  static constexpr int group = LayerJob::group;
  static constexpr int no_tap = 9;  // the ReLU let nothing through

  // Aligned, so that it moves in one instruction.
  template <class Element>
  struct alignas(sizeof(Element) == 1 ? 8 : 16) Group {
    Element of[group];
  };
  using Floats = Group<float>;

  template <class Element>
  [[nodiscard]] MRI_HOST_DEVICE Group<Element> fetch(const void* map, int pixel) const {
    return static_cast<const Group<Element>*>(map)[int64_t{pixel} * groups_ + group_];
  }

  template <class Element = T>
  [[nodiscard]] MRI_HOST_DEVICE Floats load(const void* map, int pixel) const {
    const Group<Element> stored = fetch<Element>(map, pixel);
    Floats values;
    for (int i = 0; i < group; ++i) values.of[i] = static_cast<float>(stored.of[i]);
    return values;
  }

  template <class Element = T, class From>
  MRI_HOST_DEVICE void store(const Group<From>& values, void* map, int pixel) const {
    Group<Element> stored;
    for (int i = 0; i < group; ++i) stored.of[i] = static_cast<Element>(values.of[i]);
    static_cast<Group<Element>*>(map)[int64_t{pixel} * groups_ + group_] = stored;
  }

  // Written so that NaN passes, or a diverged run would go unnoticed.
  MRI_HOST_DEVICE static bool is_blocked(float value) { return value <= 0; }

  // Loading the nearest pixel in place of one beyond the edge needs no branch, so all loads are in flight together.
  MRI_HOST_DEVICE static int clamped(int place, int size) { return place < 0 ? 0 : place < size ? place : size - 1; }

  MRI_HOST_DEVICE void activate(int pixel) const {
    Floats values = load(job_.in, pixel);
    const Floats residual = job_.residual != nullptr ? load(job_.residual, pixel) : Floats{};
    for (int i = 0; i < group; ++i) {
      const float sum = values.of[i] + by_channel_.of[i] + residual.of[i];
      values.of[i] = job_.relu && is_blocked(sum) ? 0 : sum;
    }
    store(values, job_.out, pixel);
  }

  MRI_HOST_DEVICE void activate_gradient(int pixel) {
    Floats gradient = load(job_.in, pixel);
    if (job_.relu) {
      const Floats activated = load(job_.activated, pixel);
      for (int i = 0; i < group; ++i) gradient.of[i] = is_blocked(activated.of[i]) ? 0 : gradient.of[i];
      store(gradient, job_.out, pixel);
    }
    for (int i = 0; i < group; ++i) by_channel_.of[i] += gradient.of[i];
  }

  MRI_HOST_DEVICE void pool(int window) const {
    const int slice = window / (job_.pooled_height * job_.pooled_width);
    const int top = window / job_.pooled_width % job_.pooled_height * 2 - job_.padding;
    const int left = window % job_.pooled_width * 2 - job_.padding;
    Floats best{};
    Group<int> taps{};
    MRI_UNROLL
    for (int step = 0; step < 9; ++step) {
      const int row = clamped(top + step / 3, job_.height);
      const int column = clamped(left + step % 3, job_.width);
      const Floats values = load(job_.in, (slice * job_.height + row) * job_.width + column);
      for (int i = 0; i < group; ++i) {
        // As in libtorch, the first of equals wins, and so does NaN.
        const float value = values.of[i];
        const bool wins = step == 0 || value > best.of[i] || value != value;  // NOLINT(misc-redundant-expression)
        best.of[i] = wins ? value : best.of[i];
        taps.of[i] = wins ? (row - top) * 3 + column - left : taps.of[i];
      }
    }
    for (int i = 0; i < group; ++i) {
      const float sum = best.of[i] + by_channel_.of[i];
      best.of[i] = is_blocked(sum) ? 0 : sum;
      taps.of[i] = is_blocked(sum) ? no_tap : taps.of[i];
    }
    store(best, job_.out, window);
    if (job_.taps != nullptr) store<uint8_t>(taps, job_.taps, window);
  }

  MRI_HOST_DEVICE void pool_gradient(int cell) {
    const int across = job_.cells(job_.width);
    const int down = job_.cells(job_.height);
    const int slice = cell / (down * across);
    const int row = cell / across % down;
    const int column = cell % across;
    Floats pixels[4] = {};
    // The cell is the first two rows and columns of its own window, and the third of those before it.
    MRI_UNROLL
    for (int back = 0; back < 4; ++back) {
      const int window_row = clamped(row - back / 2, job_.pooled_height);
      const int window_column = clamped(column - back % 2, job_.pooled_width);
      const bool exists = window_row == row - back / 2 && window_column == column - back % 2;
      const int window = (slice * job_.pooled_height + window_row) * job_.pooled_width + window_column;
      const Floats gradient = load(job_.in, window);
      const Group<uint8_t> taps = fetch<uint8_t>(job_.taps, window);
      MRI_UNROLL
      for (int pixel = 0; pixel < 4; ++pixel) {
        const int tap_row = back / 2 * 2 + pixel / 2;
        const int tap_column = back % 2 * 2 + pixel % 2;
        if (tap_row > 2 || tap_column > 2) continue;
        const int tap = exists ? tap_row * 3 + tap_column : -1;
        for (int i = 0; i < group; ++i) pixels[pixel].of[i] += taps.of[i] == tap ? gradient.of[i] : 0;
      }
    }
    MRI_UNROLL
    for (int pixel = 0; pixel < 4; ++pixel) {
      const int y = 2 * row - job_.padding + pixel / 2;
      const int x = 2 * column - job_.padding + pixel % 2;
      if (y != clamped(y, job_.height) || x != clamped(x, job_.width)) continue;
      store(pixels[pixel], job_.out, (slice * job_.height + y) * job_.width + x);
      for (int i = 0; i < group; ++i) by_channel_.of[i] += pixels[pixel].of[i];
    }
  }

  const LayerJob& job_;
  int groups_, group_, walker_;
  Floats by_channel_{};  // the bias, or the sum of its gradient so far
};

/// Calls launch.operator()<T, kind>() for the job's type and kind.
template <class Bf16, class Fp16, class Launch>
void dispatch(const LayerJob& job, Launch launch) {
  const auto with_type = [&]<class T>(T /*type*/) {
    using Kind = LayerJob::Kind;
    if (job.kind == Kind::activate) launch.template operator()<T, Kind::activate>();
    if (job.kind == Kind::activate_gradient) launch.template operator()<T, Kind::activate_gradient>();
    if (job.kind == Kind::pool) launch.template operator()<T, Kind::pool>();
    if (job.kind == Kind::pool_gradient) launch.template operator()<T, Kind::pool_gradient>();
  };
  if (job.type == LayerJob::Type::fp32) with_type(float{});
  if (job.type == LayerJob::Type::bf16) with_type(Bf16{});
  if (job.type == LayerJob::Type::fp16) with_type(Fp16{});
}

}  // namespace mri::cuda
