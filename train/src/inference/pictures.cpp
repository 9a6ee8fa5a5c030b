#include "train/src/inference/pictures.h"

#include <ATen/ATen.h>

#include "base/internal/png.h"

namespace mri {
namespace {

constexpr int64_t least_side = 224;

at::Tensor enlarged(const at::Tensor& values, int64_t side) {
  return at::upsample_bilinear2d(values.unsqueeze(0).unsqueeze(0), {side, side}, false).view({side, side, 1});
}

}  // namespace

at::Tensor greys_of(const CachedStack& stack, int64_t slice) {
  const MappedStack mapped(stack);
  at::Tensor grey = at::empty({stack.size, stack.size});
  auto* pixels = grey.data_ptr<float>();
  for (int64_t pixel = 0, count = grey.numel(); pixel < count; ++pixel)
    pixels[pixel] = static_cast<float>(mapped.stored(slice * count + pixel)) * stack.scale + stack.offset;
  // A bright finding keeps its shape, and a stray bright voxel does not darken all else.
  return (grey / grey.max().clamp(1, 1.6)).clamp(0, 1);
}

at::Tensor draw_slice(const CachedStack& stack, int64_t slice) {
  const int64_t side = stack.size * ((least_side + stack.size - 1) / stack.size);
  return enlarged(greys_of(stack, slice), side).expand({side, side, 3});
}

at::Tensor with_heat(const at::Tensor& picture, const at::Tensor& heat) {
  const at::Tensor level = enlarged(heat, picture.size(0));
  const at::Tensor red_to_yellow = at::cat({at::ones_like(level), level.square(), at::zeros_like(level)}, 2);
  return at::lerp(picture, red_to_yellow, (1.5 * level).clamp_max(0.7));
}

std::string as_png(const at::Tensor& picture) {
  const at::Tensor bytes = (picture * 255).round().to(at::kByte).contiguous();
  return encode_png({bytes.const_data_ptr<uint8_t>(), bytes.const_data_ptr<uint8_t>() + bytes.numel()}, picture.size(1),
                    picture.size(0));
}

}  // namespace mri
