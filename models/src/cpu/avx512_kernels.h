#pragma once

// The inner loops of a convolution's backward pass. They need AVX-512 F and BW, and for bfloat16 also AVX-512 BF16.
// T is float, or uint16_t for the bits of bfloat16; sums are always float.

#include "models/src/cpu/kernels.h"

namespace mri::cpu {

/// 32 bits of a vector: one slice's float, or the bfloat16 values of two slices, which one instruction multiplies and
/// adds.
using Lane = uint32_t;

/// The sums that stay in registers together: this many places of a kernel, by this many output channels.
constexpr int64_t tile_taps = 6;
constexpr int64_t panel_channels = 64;

template <class T>
struct LaneKernels {
  static constexpr int64_t slices = sizeof(Lane) / sizeof(T);

  /// Packs `rows` runs of `width` values, `stride` apart, end to end. `second` is the other slice; null means zeros.
  static void pack(const T* first, const T* second, int64_t rows, int64_t width, int64_t stride, Lane* to);

  /// sums[t][c] += the sum over p < count of input[windows[p] + taps[t]] * panel[p][c].
  static void add_tile(const Lane* panel, const Lane* input, const int32_t* windows, int64_t count, const int32_t* taps,
                       float* sums);
};

/// add_terms() for rows and values in bfloat16.
void add_terms(const Term* terms, int64_t count, const uint16_t* rows, int64_t width, float* target);

}  // namespace mri::cpu
