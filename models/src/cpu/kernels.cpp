#include "models/src/cpu/kernels.h"

#include <immintrin.h>

namespace mri::cpu {
namespace {

using Floats = __m256;
using Words = uint32_t __attribute__((vector_size(32)));

// Sums are kept in float over this many pixels, which also fit the first-level cache, and in double beyond.
constexpr int64_t block_pixels = 16;

Floats zeros() { return _mm256_setzero_ps(); }
Floats all(float value) { return _mm256_set1_ps(value); }

Floats load(const float* from) { return _mm256_loadu_ps(from); }

Floats load(const uint16_t* from) {
  const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  return _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
}

Floats load(const uint8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}

__m128i narrow(__m256i words) {
  return _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
}

void store(Floats values, float* to) { _mm256_storeu_ps(to, values); }

void store(Floats values, uint16_t* to) {
  const auto bits = __builtin_bit_cast(Words, values);
  const Words rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;  // to nearest, ties to even
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), narrow(__builtin_bit_cast(__m256i, rounded)));
}

void store(Floats values, uint8_t* to) {
  const __m128i shorts = narrow(_mm256_cvttps_epi32(values));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packus_epi16(shorts, shorts));
}

void add_to(double* sums, Floats values) {
  _mm256_storeu_pd(sums, _mm256_loadu_pd(sums) + _mm256_cvtps_pd(_mm256_castps256_ps128(values)));
  _mm256_storeu_pd(sums + 4, _mm256_loadu_pd(sums + 4) + _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1)));
}

// In this order of operands a NaN stays one, so that a diverged run is noticed.
Floats rectify(Floats values) { return _mm256_max_ps(zeros(), values); }

template <class T>
Floats passed_gradient(const T* gradient, const T* out, int64_t at) {
  const Floats values = load(gradient + at);
  return out == nullptr ? values : _mm256_and_ps(values, _mm256_cmp_ps(load(out + at), zeros(), _CMP_NLE_UQ));
}

Floats combine(Floats gradient, Floats x, const GradientTerms& terms, int64_t channel) {
  return gradient * load(terms.of_gradient + channel) +
         (x * load(terms.of_input + channel) + load(terms.constant + channel));
}

// Calls add(at, channel, first, second) for every vector, and adds the two totals of each channel to `sums`.
template <class Add>
void sum_by_channel(MapShape shape, double* sums, Add add) {
  const int64_t pixels = shape.height * shape.width;
  for (int64_t block = 0; block < pixels; block += block_pixels) {
    const int64_t end = block + block_pixels < pixels ? block + block_pixels : pixels;
    for (int64_t channel = 0; channel < shape.channels; channel += lanes) {
      Floats first = zeros();
      Floats second = zeros();
      for (int64_t pixel = block; pixel < end; ++pixel) add(pixel * shape.channels + channel, channel, first, second);
      add_to(sums + channel, first);
      add_to(sums + shape.channels + channel, second);
    }
  }
}

template <class Visit>
void for_each_vector(MapShape shape, Visit visit) {
  const int64_t count = shape.height * shape.width * shape.channels;
  for (int64_t pixel = 0; pixel < count; pixel += shape.channels) {
    for (int64_t channel = 0; channel < shape.channels; channel += lanes) visit(pixel + channel, channel);
  }
}

struct Span {
  int64_t first, last;  // inclusive
};

Span clipped(int64_t first, int64_t last, int64_t size) {
  return {first < 0 ? 0 : first, last < size ? last : size - 1};
}

// The pool's windows that cover a position of its input.
Span windows_over(int64_t position, int64_t padding, int64_t windows) {
  return clipped((position + padding - 1) >> 1, (position + padding) >> 1, windows);
}

}  // namespace

template <class T>
void Kernels<T>::add_moments(const T* x, MapShape shape, double* sums) {
  sum_by_channel(shape, sums, [=](int64_t at, int64_t /*channel*/, Floats& sum, Floats& squares) {
    const Floats values = load(x + at);
    sum += values;
    squares += values * values;
  });
}

template <class T>
void Kernels<T>::activate(const T* x, MapShape shape, const float* scale, const float* shift, const T* residual,
                          bool relu, T* out) {
  for_each_vector(shape, [=](int64_t at, int64_t channel) {
    Floats values = load(x + at) * load(scale + channel) + load(shift + channel);
    if (residual != nullptr) values += load(residual + at);
    store(relu ? rectify(values) : values, out + at);
  });
}

template <class T>
void Kernels<T>::activate_and_pool(const T* x, PoolShape shape, const float* scale, const float* shift, T* out,
                                   uint8_t* taps, T* picked) {
  const int64_t channels = shape.in.channels;
  int64_t at = 0;
  for (int64_t top = -shape.padding; top < 2 * shape.height - shape.padding; top += 2) {
    const Span rows = clipped(top, top + 2, shape.in.height);
    for (int64_t left = -shape.padding; left < 2 * shape.width - shape.padding; left += 2) {
      const Span columns = clipped(left, left + 2, shape.in.width);
      for (int64_t channel = 0; channel < channels; channel += lanes, at += lanes) {
        const Floats gain = load(scale + channel);
        const Floats bias = load(shift + channel);
        // Starting from 0 is the ReLU. Where nothing beats it, the gradient is masked and the tap does not matter.
        Floats best = zeros();
        Floats best_tap = zeros();
        Floats best_x = zeros();
        Floats invalid = zeros();
        for (int64_t row = rows.first; row <= rows.last; ++row) {
          for (int64_t column = columns.first; column <= columns.last; ++column) {
            const Floats raw = load(x + (row * shape.in.width + column) * channels + channel);
            const Floats value = raw * gain + bias;
            const Floats wins = _mm256_cmp_ps(value, best, _CMP_GT_OQ);
            best = _mm256_max_ps(value, best);
            best_tap = _mm256_blendv_ps(best_tap, all(static_cast<float>((row - top) * 3 + column - left)), wins);
            best_x = _mm256_blendv_ps(best_x, raw, wins);
            invalid = _mm256_or_ps(invalid, _mm256_cmp_ps(value, value, _CMP_UNORD_Q));
          }
        }
        store(_mm256_blendv_ps(best, all(__builtin_nanf("")), invalid), out + at);
        if (taps != nullptr) store(best_tap, taps + at);
        if (picked != nullptr) store(best_x, picked + at);
      }
    }
  }
}

template <class T>
void Kernels<T>::add_gradient_sums(const T* gradient, const T* out, const T* x, const float* mean, MapShape shape,
                                   double* sums, T* passed) {
  sum_by_channel(shape, sums, [=](int64_t at, int64_t channel, Floats& sum, Floats& products) {
    const Floats values = passed_gradient(gradient, out, at);
    sum += values;
    if (x != nullptr) products += values * (load(x + at) - load(mean + channel));
    if (passed != nullptr) store(values, passed + at);
  });
}

template <class T>
void Kernels<T>::input_gradient(const T* gradient, const T* out, const T* x, MapShape shape, GradientTerms terms,
                                T* result) {
  for_each_vector(shape, [=](int64_t at, int64_t channel) {
    store(combine(passed_gradient(gradient, out, at), load(x + at), terms, channel), result + at);
  });
}

template <class T>
void Kernels<T>::unpool_gradient(const T* passed, const uint8_t* taps, const T* x, PoolShape shape, GradientTerms terms,
                                 T* result) {
  const int64_t channels = shape.in.channels;
  int64_t at = 0;
  for (int64_t row = 0; row < shape.in.height; ++row) {
    const Span down = windows_over(row, shape.padding, shape.height);
    for (int64_t column = 0; column < shape.in.width; ++column) {
      const Span across = windows_over(column, shape.padding, shape.width);
      for (int64_t channel = 0; channel < channels; channel += lanes, at += lanes) {
        Floats sum = zeros();
        for (int64_t i = down.first; i <= down.last; ++i) {
          for (int64_t j = across.first; j <= across.last; ++j) {
            const int64_t window = (i * shape.width + j) * channels + channel;
            const int64_t tap = (row + shape.padding - 2 * i) * 3 + column + shape.padding - 2 * j;
            const Floats mine = _mm256_cmp_ps(load(taps + window), all(static_cast<float>(tap)), _CMP_EQ_OQ);
            sum += _mm256_and_ps(load(passed + window), mine);
          }
        }
        store(x == nullptr ? sum : combine(sum, load(x + at), terms, channel), result + at);
      }
    }
  }
}

template struct Kernels<float>;
template struct Kernels<uint16_t>;

void add_terms(const Term* terms, int64_t count, const float* rows, int64_t width, float* target) {
  if (count == 0) return;
  constexpr int64_t vectors = term_width / lanes;
  for (const float* end = rows + width; rows != end; rows += term_width, target += term_width) {
    Floats sums[vectors];
    for (int64_t i = 0; i < vectors; ++i) sums[i] = load(target + i * lanes);
    for (const Term* term = terms; term != terms + count; ++term) {
      const Floats value = all(term->value);
      for (int64_t i = 0; i < vectors; ++i)
        sums[i] = _mm256_fmadd_ps(value, load(rows + term->offset + i * lanes), sums[i]);
    }
    for (int64_t i = 0; i < vectors; ++i) store(sums[i], target + i * lanes);
  }
}

void Avx2Lanes::pack(const float* first, const float* /*second*/, int64_t rows, int64_t width, int64_t stride,
                     Lane* to) {
  for (int64_t row = 0; row < rows; ++row)
    __builtin_memcpy(to + row * width, first + row * stride, width * sizeof(Lane));
}

void Avx2Lanes::add_tile(const Lane* panel, const Lane* input, const int32_t* windows, int64_t count,
                         const int32_t* taps, float* sums) {
  constexpr int64_t vectors = 2;  // for each tap, which fills 12 of the 16 registers
  const Lane* at_tap[tile_taps];
  for (int64_t tap = 0; tap < tile_taps; ++tap) at_tap[tap] = input + taps[tap];
  for (int64_t i = 0; i < tile_taps * panel_channels; i += vectors * lanes) __builtin_prefetch(sums + i);
  for (int64_t channel = 0; channel < panel_channels; channel += vectors * lanes) {
    Floats tile[tile_taps][vectors] = {};
    const Lane* row = panel + channel;
    for (const int32_t* window = windows; window != windows + count; ++window, row += panel_channels) {
#pragma GCC unroll 16
      for (int64_t tap = 0; tap < tile_taps; ++tap) {
        const Floats value = all(__builtin_bit_cast(float, at_tap[tap][*window]));
#pragma GCC unroll 16
        for (int64_t i = 0; i < vectors; ++i)
          tile[tap][i] = _mm256_fmadd_ps(value, load(reinterpret_cast<const float*>(row) + i * lanes), tile[tap][i]);
      }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < tile_taps * vectors; ++i) {
      float* target = sums + i / vectors * panel_channels + channel + i % vectors * lanes;
      store(load(target) + tile[i / vectors][i % vectors], target);
    }
  }
}

}  // namespace mri::cpu
