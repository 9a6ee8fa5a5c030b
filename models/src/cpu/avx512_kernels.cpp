#include "models/src/cpu/avx512_kernels.h"

#include <immintrin.h>

namespace mri::cpu {
namespace {

constexpr int64_t wide_lanes = 16;

__m512i repeated(Lane lane) { return _mm512_set1_epi32(static_cast<int>(lane)); }

template <class T>
__m512 multiply_add(__m512 sums, __m512i left, __m512i right) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return _mm512_fmadd_ps(_mm512_castsi512_ps(left), _mm512_castsi512_ps(right), sums);
  } else {
    return _mm512_dpbf16_ps(sums, __builtin_bit_cast(__m512bh, left), __builtin_bit_cast(__m512bh, right));
  }
}

void add_to(float* sums, __m512 values) { _mm512_storeu_ps(sums, _mm512_loadu_ps(sums) + values); }

// A vector holds 32 values of a row. A factor in the low half of each lane picks the even ones, and in the high half
// the odd ones, so nothing is converted and the second-level cache keeps up with the arithmetic.
template <int64_t Vectors>
void add_terms_in_registers(const Term* terms, int64_t count, const uint16_t* rows, float* target) {
  __m512 even[Vectors] = {};
  __m512 odd[Vectors] = {};
  for (const Term* term = terms; term != terms + count; ++term) {
    const auto bits = __builtin_bit_cast(Lane, term->value);
    const __m512i low = repeated(bits >> 16);
    const __m512i high = repeated(bits);
#pragma GCC unroll 16
    for (int64_t i = 0; i < Vectors; ++i) {
      const __m512i values = _mm512_loadu_si512(rows + term->offset + 2 * wide_lanes * i);
      even[i] = multiply_add<uint16_t>(even[i], low, values);
      odd[i] = multiply_add<uint16_t>(odd[i], high, values);
    }
  }
  const __m512i front = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i back = _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
#pragma GCC unroll 16
  for (int64_t i = 0; i < Vectors; ++i) {
    add_to(target + 2 * wide_lanes * i, _mm512_permutex2var_ps(even[i], front, odd[i]));
    add_to(target + 2 * wide_lanes * i + wide_lanes, _mm512_permutex2var_ps(even[i], back, odd[i]));
  }
}

// In pieces as wide as the registers hold.
template <int64_t Width = 6 * term_width>
void add_terms_in_pieces(const Term* terms, int64_t count, const uint16_t* rows, int64_t width, float* target) {
  for (; width >= Width; width -= Width, rows += Width, target += Width)
    add_terms_in_registers<Width / (2 * wide_lanes)>(terms, count, rows, target);
  if constexpr (Width > term_width) add_terms_in_pieces<Width - term_width>(terms, count, rows, width, target);
}

}  // namespace

template <class T>
void Avx512Lanes<T>::pack(const T* first, const T* second, int64_t rows, int64_t width, int64_t stride, Lane* to) {
  for (int64_t at = 0; at < rows * stride; at += stride, to += width) {
    for (int64_t i = 0; i < width; ++i) {
      if constexpr (slices == 1) {
        to[i] = __builtin_bit_cast(Lane, first[at + i]);
      } else {
        to[i] = first[at + i] | (second == nullptr ? 0 : Lane{second[at + i]} << 16);
      }
    }
  }
}

template <class T>
void Avx512Lanes<T>::add_tile(const Lane* panel, const Lane* input, const int32_t* windows, int64_t count,
                              const int32_t* taps, float* sums) {
  constexpr int64_t vectors = panel_channels / wide_lanes;
  __m512 tile[tile_taps][vectors] = {};
  const Lane* at_tap[tile_taps];
  for (int64_t tap = 0; tap < tile_taps; ++tap) at_tap[tap] = input + taps[tap];
  for (int64_t i = 0; i < tile_taps * vectors; ++i) __builtin_prefetch(sums + i * wide_lanes);
  for (const int32_t* window = windows; window != windows + count; ++window, panel += panel_channels) {
#pragma GCC unroll 16
    for (int64_t tap = 0; tap < tile_taps; ++tap) {
      const __m512i value = repeated(at_tap[tap][*window]);
#pragma GCC unroll 16
      for (int64_t i = 0; i < vectors; ++i)
        tile[tap][i] = multiply_add<T>(tile[tap][i], value, _mm512_loadu_si512(panel + i * wide_lanes));
    }
  }
#pragma GCC unroll 32
  for (int64_t i = 0; i < tile_taps * vectors; ++i) add_to(sums + i * wide_lanes, tile[i / vectors][i % vectors]);
}

template struct Avx512Lanes<float>;
template struct Avx512Lanes<uint16_t>;

void add_terms(const Term* terms, int64_t count, const uint16_t* rows, int64_t width, float* target) {
  if (count > 0) add_terms_in_pieces(terms, count, rows, width, target);
}

}  // namespace mri::cpu
