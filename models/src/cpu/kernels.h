#pragma once

// Passes over one slice's channels-last feature map. They need AVX2 and FMA, and channels in multiples of `lanes`.
// T is float, or uint16_t for the bits of bfloat16; the arithmetic is always float.

#include <cstdint>

namespace mri::cpu {

constexpr int64_t lanes = 8;

struct MapShape {
  int64_t height, width, channels;
};

/// A 3 x 3 max pool of stride 2.
struct PoolShape {
  MapShape in;
  int64_t height, width, padding;
};

/// The gradient of a layer's input, by channel: gradient * of_gradient + input * of_input + constant.
struct GradientTerms {
  const float* of_gradient;
  const float* of_input;
  const float* constant;
};

template <class T>
struct Kernels {
  /// sums[c] += x and sums[channels + c] += x * x.
  static void add_moments(const T* x, MapShape shape, double* sums);

  /// out = x * scale + shift, plus `residual` unless null, then ReLU if asked. `out` may be `x`.
  static void activate(const T* x, MapShape shape, const float* scale, const float* shift, const T* residual, bool relu,
                       T* out);

  /// The same with ReLU and then the pool. Unless null, `taps` gets each maximum's place in its window and `picked`
  /// the x there.
  static void activate_and_pool(const T* x, PoolShape shape, const float* scale, const float* shift, T* out,
                                uint8_t* taps, T* picked);

  /// With g = `gradient` where `out` is positive (everywhere, if null): sums[c] += g; unless `x` is null,
  /// sums[channels + c] += g * (x - mean); unless null, passed = g.
  static void add_gradient_sums(const T* gradient, const T* out, const T* x, const float* mean, MapShape shape,
                                double* sums, T* passed);

  /// Applies `terms` to g as above.
  static void input_gradient(const T* gradient, const T* out, const T* x, MapShape shape, GradientTerms terms,
                             T* result);

  /// Sends `passed` back to the maxima's places, and applies `terms` unless `x` is null.
  static void unpool_gradient(const T* passed, const uint8_t* taps, const T* x, PoolShape shape, GradientTerms terms,
                              T* result);
};

/// A nonzero gradient, and where the row that it multiplies begins.
struct Term {
  int32_t offset;
  float value;
};

constexpr int64_t term_width = 64;

/// target[0 : width] += the sum of value * rows[offset : offset + width], where width is a multiple of term_width.
void add_terms(const Term* terms, int64_t count, const float* rows, int64_t width, float* target);

/// 32 bits of a vector: one slice's float, or the bfloat16 values of two slices, which one instruction multiplies and
/// adds.
using Lane = uint32_t;

/// The sums of a weight gradient that are made together: this many places of a kernel, by this many channels.
constexpr int64_t tile_taps = 6;
constexpr int64_t panel_channels = 64;

struct Avx2Lanes {
  using Value = float;
  static constexpr int64_t slices = 1;  // in a lane

  /// Packs `rows` runs of `width` values, `stride` apart, end to end. `second` is a lane's other slice, if it holds
  /// two; null means zeros.
  static void pack(const float* first, const float* second, int64_t rows, int64_t width, int64_t stride, Lane* to);

  /// sums[t][c] += the sum over p < count of input[windows[p] + taps[t]] * panel[p][c].
  static void add_tile(const Lane* panel, const Lane* input, const int32_t* windows, int64_t count, const int32_t* taps,
                       float* sums);
};

}  // namespace mri::cpu
