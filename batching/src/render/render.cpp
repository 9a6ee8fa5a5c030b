#include "batching/src/render/render.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <fmt/format.h>

#include <array>

#include "batching/src/render/cpu_kernel.h"
#include "device/internal/cuda/cuda.h"

namespace mri {
namespace {

// One channel is ambiguous between the two memory formats; these strides make convolutions choose channels-last.
at::Tensor as_channels_last(const at::Tensor& slices) { return slices.unsqueeze(3).permute({0, 3, 1, 2}); }

template <class Stored, class Out>
void render_slices(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms, at::Tensor& out) {
  const auto* stored = store.const_data_ptr<Stored>();
  const auto* row = rows.const_data_ptr<int64_t>();
  const auto* transform = static_cast<const SliceTransform*>(transforms.const_data_ptr());
  auto* target = static_cast<Out*>(out.data_ptr());
  const int64_t pixels = store.stride(0);
  at::parallel_for(0, rows.size(0), 1, [&](int64_t first, int64_t last) {
    SliceRenderer render(static_cast<int>(store.size(1)));
    for (int64_t i = first; i < last; ++i) render(stored + row[i] * pixels, transform[i], target + i * pixels);
  });
}

at::Tensor render_on_cpu(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                         at::ScalarType precision) {
  const bool bytes = store.scalar_type() == at::kByte;
  const bool bf16 = precision == at::kBFloat16;
  at::Tensor out = at::empty({rows.size(0), store.size(1), store.size(2)}, bf16 ? at::kBFloat16 : at::kFloat);
  const auto render = bytes ? (bf16 ? render_slices<uint8_t, uint16_t> : render_slices<uint8_t, float>)
                            : (bf16 ? render_slices<int16_t, uint16_t> : render_slices<int16_t, float>);
  render(store, rows, transforms, out);
  return as_channels_last(out.to(precision));
}

at::Tensor render_on_cuda(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                          at::ScalarType precision) {
  return as_channels_last(cuda::render(store, rows, transforms, precision));
}

// As grid_sampler numbers them.
enum class Interpolation { bilinear, nearest };

// As affine_grid_generator, but without its matrix product, which TF32 would round by up to a tenth of a pixel.
at::Tensor sampling_grid(const at::Tensor& transforms, int64_t size) {
  const at::Tensor matrices = transforms.narrow(1, 0, 6).reshape({-1, 1, 1, 2, 3});
  const at::Tensor places = (at::arange(1 - size, size, 2, transforms.options()) / size).view({size, 1});
  return matrices.select(4, 0) * places + (matrices.select(4, 1) * places.unsqueeze(1) + matrices.select(4, 2));
}

at::Tensor warp(const at::Tensor& pictures, const at::Tensor& transforms, Interpolation interpolation) {
  const at::Tensor grid = sampling_grid(transforms, pictures.size(2));
  constexpr int64_t zeros_outside = 0;
  return at::grid_sampler_2d(pictures, grid, static_cast<int64_t>(interpolation), zeros_outside, false);
}

}  // namespace

at::Tensor render_plain(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                        at::ScalarType precision) {
  const auto column = [&](size_t offset) {
    return transforms.select(1, static_cast<int64_t>(offset / sizeof(float))).reshape({-1, 1, 1, 1});
  };
  const at::Tensor scaled =
      store.index_select(0, rows).unsqueeze(1).to(at::kFloat) * column(offsetof(SliceTransform, scale)) +
      column(offsetof(SliceTransform, offset));
  const at::Tensor warped = warp(scaled, transforms, Interpolation::bilinear);
  return as_channels_last((warped + column(offsetof(SliceTransform, outside))).squeeze(1).to(precision));
}

at::Tensor warp_masks(const at::Tensor& masks, const at::Tensor& transforms) {
  return warp(masks.unsqueeze(1).to(at::kFloat), transforms, Interpolation::nearest).squeeze(1).to(at::kByte);
}

Render fused_render(at::Device device) {
  if (device.is_cuda()) return render_on_cuda;
  return device.is_cpu() ? render_on_cpu : render_plain;
}

Render checked_render(Render candidate, const at::TensorOptions& store, int size, at::ScalarType precision, Log& log) {
  if (candidate == render_plain) return candidate;
  std::array<SliceTransform, 2> samples = {{
      {.scale = 0.01F, .offset = -0.3F, .outside = -1},
      {-0.9F, 0.3F, 0.1F, 0.35F, 0.95F, -0.2F, 0.01F, 0.2F, -1},
  }};
  const at::Tensor transforms = at::from_blob(samples.data(), {2, slice_transform_floats}).to(store.device());
  const at::Tensor picture = (at::arange(int64_t{2} * size * size) * 7 % 251).view({2, size, size}).to(store);
  const at::Tensor rows = at::arange(1, -1, -1).to(store.device());
  std::string fault;
  try {
    const at::Tensor expected = render_plain(picture, rows, transforms, at::kFloat);
    const auto gap = (candidate(picture, rows, transforms, precision) - expected).abs().max().item<double>();
    // Rounding to bf16 moves these values by up to 0.004, and a wrong pixel by 0.07 or more.
    if (gap < 0.01) return candidate;
    fault = fmt::format("differs from libtorch's result by {:.3g}", gap);
  } catch (const c10::Error& error) {
    fault = fmt::format("failed ({})", error.what_without_backtrace());
  }
  log.warn(fmt::format("The fused input kernel {}. Going on with the plain path, which is slower.", fault));
  return render_plain;
}

}  // namespace mri
