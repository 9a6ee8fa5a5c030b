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

at::Tensor draw_slice(const CachedStack& stack, int64_t slice) {
  const MappedStack mapped(stack);
  at::Tensor grey = at::empty({stack.size, stack.size});
  for (int64_t pixel = 0; pixel < grey.numel(); ++pixel)
    grey.data_ptr<float>()[pixel] =
        static_cast<float>(mapped.stored(slice * grey.numel() + pixel)) * stack.scale + stack.offset;
  // A bright finding keeps its shape, and a stray bright voxel does not darken all else.
  grey = (grey / grey.max().clamp(1, 1.6)).clamp(0, 1);
  const int64_t side = stack.size * ((least_side + stack.size - 1) / stack.size);
  return enlarged(grey, side).expand({side, side, 3});
}

at::Tensor with_heat(const at::Tensor& picture, const at::Tensor& heat) {
  const at::Tensor level = enlarged(heat, picture.size(0));
  const at::Tensor red_to_yellow = at::cat({at::ones_like(level), level.square(), at::zeros_like(level)}, 2);
  return at::lerp(picture, red_to_yellow, (1.5 * level).clamp_max(0.7));
}

at::Tensor with_mask(const at::Tensor& picture, const at::Tensor& classes) {
  // Okabe and Ito's, which people with any common colour blindness tell apart.
  const at::Tensor palette = at::tensor({0.9F, 0.62F, 0.0F, 0.34F, 0.71F, 0.91F, 0.0F, 0.62F, 0.45F, 0.8F, 0.47F, 0.65F,
                                         0.94F, 0.89F, 0.26F, 0.84F, 0.37F, 0.0F})
                                 .view({-1, 3});
  const int64_t side = picture.size(0);
  const at::Tensor large = at::upsample_nearest2d(classes.to(at::kFloat).unsqueeze(0).unsqueeze(0), {side, side});
  const at::Tensor edge = at::max_pool2d(large, 3, 1, 1) != -at::max_pool2d(-large, 3, 1, 1);
  const at::Tensor colours =
      palette.index_select(0, (large.flatten().to(at::kLong) - 1).remainder(palette.size(0))).view({side, side, 3});
  return at::lerp(picture, colours, ((large > 0) * (0.25 + 0.75 * edge)).view({side, side, 1}));
}

std::string as_png(const at::Tensor& picture) {
  const at::Tensor bytes = (picture * 255).round().to(at::kByte).contiguous();
  return encode_png({bytes.const_data_ptr<uint8_t>(), bytes.const_data_ptr<uint8_t>() + bytes.numel()}, picture.size(1),
                    picture.size(0));
}

}  // namespace mri
