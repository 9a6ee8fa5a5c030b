#include "models/internal/networks/mask_decoder.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numeric>

namespace mri {
namespace {

at::Tensor to_channels_first(const at::Tensor& maps) { return maps.permute({0, 3, 1, 2}); }
at::Tensor to_channels_last(const at::Tensor& maps) { return maps.permute({0, 2, 3, 1}); }

}  // namespace

at::Tensor resized(const at::Tensor& maps, int64_t side) {
  return maps.size(2) == side ? maps : at::upsample_bilinear2d(maps, {side, side}, /*align_corners=*/false);
}

at::Tensor MaskDecoder::Layer::operator()(const at::Tensor& maps) const {
  return to_channels_last(at::conv2d(to_channels_first(maps), weight, bias, 1, weight.size(2) / 2));
}

MaskDecoder::Layer MaskDecoder::add_layer(const std::string& name, int64_t in, int64_t out, int64_t kernel,
                                          at::Generator& generator) {
  const double bound = 1 / std::sqrt(in * kernel * kernel);
  const auto layer = register_module(name, std::make_shared<Module>());
  return {layer->register_parameter("weight", at::empty({out, in, kernel, kernel}).uniform_(-bound, bound, generator)),
          layer->register_parameter("bias", at::zeros({out}))};
}

MaskDecoder::MaskDecoder(const std::vector<int64_t>& map_widths, const std::vector<int>& widths, int64_t classes,
                         at::Generator& generator)
    : mean_(register_buffer("mean", at::zeros({std::reduce(map_widths.begin(), map_widths.end())}))),
      gain_(register_buffer("gain", at::ones_like(mean_))) {
  const int64_t width = widths.at(0);
  for (const int64_t own : map_widths)
    laterals_.push_back(add_layer(fmt::format("lateral{}", laterals_.size()), own, width, 1, generator));
  for (size_t block = 0; block < widths.size(); ++block) {
    within_.push_back(add_layer(fmt::format("within{}", block), width, width, 3, generator));
    across_.push_back(add_layer(fmt::format("across{}", block), 3 * width, width, 1, generator));
  }
  last_ = add_layer("last", width, 4 * (1 + classes), 1, generator);
  last_.bias.detach().narrow(0, 0, 4).fill_(3);  // most of a scan is background
}

void MaskDecoder::set_scaling(const FrozenMaps& sample) {
  int64_t first = 0;
  for (const at::Tensor& maps : sample) {
    const auto [variance, mean] = at::var_mean(maps.flatten(0, 2).to(at::kFloat), 0, /*correction=*/0);
    mean_.narrow(0, first, mean.size(0)).copy_(mean);
    gain_.narrow(0, std::exchange(first, first + mean.size(0)), mean.size(0))
        .copy_((variance + 0.1 * variance.mean() + 1e-12).rsqrt());
  }
}

at::Tensor MaskDecoder::forward(const FrozenMaps& maps, const at::Tensor& owners, const at::Tensor& gains) const {
  const int64_t slices = owners.size(0);
  const at::Tensor scale = gains.defined() ? gains * gain_ : gain_.expand({slices, -1}), shift = -mean_ * scale;
  at::Tensor sum;
  for (int64_t level = std::ssize(maps) - 1, end = mean_.size(0); level >= 0; end -= maps[level--].size(3)) {
    const at::Tensor& own = maps[level];
    const auto part = [&](const at::Tensor& all) {
      return all.slice(1, end - own.size(3), end).view({slices, 1, 1, -1});
    };
    const at::Tensor lateral =
        laterals_[level](own.to(at::kFloat, false, /*copy=*/true).mul_(part(scale)).add_(part(shift)));
    sum = sum.defined() ? lateral + to_channels_last(resized(to_channels_first(sum), own.size(1))) : lateral;
  }
  // At a stack's edge, a slice stands in for its neighbour.
  const at::Tensor goes_on = (owners.diff() == 0).to(at::kFloat);
  const at::Tensor has_before = at::constant_pad_nd(goes_on, {1, 0}).view({-1, 1, 1, 1}),
                   has_after = has_before.roll(-1, 0);
  for (size_t block = 0; block < within_.size(); ++block) {
    const at::Tensor seen = within_[block](sum.relu()).relu().contiguous();
    sum = sum + across_[block](
                    at::cat({seen.lerp(seen.roll(1, 0), has_before), seen, seen.lerp(seen.roll(-1, 0), has_after)}, 3));
  }
  return at::pixel_shuffle(to_channels_first(last_(sum.relu())).contiguous(), 2);
}

}  // namespace mri
