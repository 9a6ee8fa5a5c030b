#include "batching/src/render/cpu_kernel.h"

#include <bit>
#include <cstddef>

namespace mri {
namespace {

// A frame of zeros, one wide before the slice and two after, spares the sampling its bounds checks.
constexpr int frame = 3;

struct FramedSlice {
  const float* origin;
  int stride;

  float operator()(int x, int y) const { return origin[y * stride + x]; }
};

inline void put(float value, float& out) { out = value; }

inline void put(float value, uint16_t& out) {
  const auto bits = std::bit_cast<uint32_t>(value);
  out = static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);  // to nearest, ties to even
}

template <class Stored, class Out>
[[gnu::always_inline]] inline void render(const Stored* __restrict stored, const SliceTransform t, int size,
                                          float* __restrict framed, Out* __restrict out) {
  if (t.xx == 1 && t.xy == 0 && t.x0 == 0 && t.yx == 0 && t.yy == 1 && t.y0 == 0) {
    for (int i = 0; i < size * size; ++i) put(t.outside + (static_cast<float>(stored[i]) * t.scale + t.offset), out[i]);
    return;
  }
  const int stride = size + frame;
  float* origin = framed + stride + 1;
  for (ptrdiff_t y = 0; y < size; ++y) {
    for (int x = 0; x < size; ++x)
      origin[y * stride + x] = static_cast<float>(stored[y * size + x]) * t.scale + t.offset;
  }
  const FramedSlice source{origin, stride};
  for (int y = 0; y < size; ++y) {
    Out* row = out + ptrdiff_t{y} * size;
#pragma omp simd
    for (int x = 0; x < size; ++x) put(warp_pixel(t, source, size, x, y), row[x]);
  }
}

template <class Stored, class Out>
[[gnu::target("avx2,fma")]] void render_with_avx2(const Stored* stored, const SliceTransform& transform, int size,
                                                  float* framed, Out* out) {
  render(stored, transform, size, framed, out);
}

}  // namespace

SliceRenderer::SliceRenderer(int size) : size_(size), framed_(static_cast<size_t>(size + frame) * (size + frame)) {}

template <class Stored, class Out>
void SliceRenderer::operator()(const Stored* stored, const SliceTransform& transform, Out* out) {
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    render_with_avx2(stored, transform, size_, framed_.data(), out);
  } else {
    render(stored, transform, size_, framed_.data(), out);
  }
}

template void SliceRenderer::operator()(const uint8_t*, const SliceTransform&, float*);
template void SliceRenderer::operator()(const int16_t*, const SliceTransform&, float*);
template void SliceRenderer::operator()(const uint8_t*, const SliceTransform&, uint16_t*);
template void SliceRenderer::operator()(const int16_t*, const SliceTransform&, uint16_t*);

}  // namespace mri
