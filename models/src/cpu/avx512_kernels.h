#pragma once

// The inner loops of a convolution's backward pass. They need AVX-512 F and BW, and for bfloat16 also AVX-512 BF16.
// T is float, or uint16_t for the bits of bfloat16; sums are always float.

#include "models/src/cpu/kernels.h"

namespace mri::cpu {

/// As Avx2Lanes.
template <class T>
struct Avx512Lanes {
  using Value = T;
  static constexpr int64_t slices = sizeof(Lane) / sizeof(T);

  static void pack(const T* first, const T* second, int64_t rows, int64_t width, int64_t stride, Lane* to);
  static void add_tile(const Lane* panel, const Lane* input, const int32_t* windows, int64_t count, const int32_t* taps,
                       float* sums);
};

/// add_terms() for rows and values in bfloat16.
void add_terms(const Term* terms, int64_t count, const uint16_t* rows, int64_t width, float* target);

}  // namespace mri::cpu
