#include "batching/src/render/artefacts.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <numbers>

#include "mri/batching/input_scaling.h"

namespace mri {
namespace {

constexpr double artefact_chance = 0.3;
constexpr double tilt_chance = 0.5;
constexpr int64_t noise_pictures = 17;
// As grid_sampler numbers them.
constexpr int64_t by_weights = 0, by_nearest = 1, repeat_border = 1;

// From 0 to `most`, for some stacks; else 0.
double draw_strength(double most, Random& random) {
  const bool chosen = random.uniform() < artefact_chance;
  const double strength = random.uniform(0, most);
  return chosen ? strength : 0;
}

// [slices, size, size] within 1 of 0: a product of waves along the three axes, each of at most `cycles`.
at::Tensor smooth_field(const at::Tensor& places, int64_t slices, double cycles, Random& random) {
  const auto wave = [&](const at::Tensor& along) {
    const double frequency = random.uniform(0, cycles * std::numbers::pi);
    return (along * frequency + random.uniform(0, 2 * std::numbers::pi)).sin();
  };
  const at::Tensor across = wave(places), down = wave(places);
  const at::Tensor deep = wave(at::linspace(-1, 1, slices, places.options()));
  return deep.view({-1, 1, 1}) * (down.unsqueeze(1) * across);
}

// It multiplies a picture from both sides.
at::Tensor blurring_matrix(const at::Tensor& places, double pixels) {
  const double deviation = 2 * std::max(pixels, 0.05) / static_cast<double>(places.size(0));
  return (((places.unsqueeze(1) - places) / deviation).square() / -2).softmax(1);
}

}  // namespace

Artefacts::Artefacts(const AugmentOptions& options, bool channels_differ, int64_t size, at::Device device)
    : options_(options), channels_differ_(channels_differ) {
  const double any = options.gamma + options.bias_field + options.noise + options.blur + options.low_resolution +
                     options.warp + options.tilt;
  if (!options.enabled || any == 0) return;
  places_ = ((at::arange(size, at::kFloat) * 2 + 1) / size - 1).to(device);
  if (options.noise > 0) noise_ = at::randn({noise_pictures, size, size}, at::detail::createCPUGenerator(0)).to(device);
}

void Artefacts::operator()(const Batch& batch, const std::vector<StackDraw>& stacks) const {
  if (!places_.defined()) return;
  for (const auto& [first, count, key, thickness] : stacks) {
    const at::Tensor slices = batch.slices.narrow(0, first, count);
    Random of_warp{key};
    const at::Tensor masks = batch.masks.defined() ? batch.masks.narrow(0, first, count) : at::Tensor();
    warp(slices, masks, of_warp);
    Random of_tilt{key, 0, 0};
    tilt(slices, masks, thickness, of_tilt);
    uint64_t channel = 0;
    for (const at::Tensor& own : slices.split(channels_differ_ ? 1 : slices.size(1), 1)) {
      Random random{key, ++channel};
      degrade(own, random);
    }
  }
}

void Artefacts::warp(const at::Tensor& slices, const at::Tensor& masks, Random& random) const {
  const double reach = 2 * draw_strength(options_.warp, random);
  if (reach == 0) return;
  const at::Tensor x = places_ + reach * smooth_field(places_, slices.size(0), 2, random);
  const at::Tensor y = places_.unsqueeze(1) + reach * smooth_field(places_, slices.size(0), 2, random);
  const at::Tensor grid = at::stack({x, y}, 3);
  slices.copy_(at::grid_sampler_2d(slices.to(at::kFloat), grid, by_weights, repeat_border, false));
  if (masks.defined())
    masks.copy_(
        at::grid_sampler_2d(masks.unsqueeze(1).to(at::kFloat), grid, by_nearest, repeat_border, false).squeeze(1));
}

void Artefacts::tilt(const at::Tensor& slices, const at::Tensor& masks, double thickness, Random& random) const {
  if (options_.tilt == 0 || slices.size(0) == 1 || random.uniform() >= tilt_chance) return;
  // In halves of a slice's side.
  const double half_depth = thickness * static_cast<double>(slices.size(0)) / static_cast<double>(slices.size(2));
  at::Tensor x = places_, y = places_.unsqueeze(1);
  at::Tensor z =
      (((at::arange(slices.size(0), places_.options()) * 2 + 1) / slices.size(0) - 1) * half_depth).view({-1, 1, 1});
  for (at::Tensor* within : {&x, &y}) {
    const double angle = random.uniform(-options_.tilt, options_.tilt) * std::numbers::pi / 180;
    z = std::sin(angle) * std::exchange(*within, std::cos(angle) * *within - std::sin(angle) * z) + std::cos(angle) * z;
  }
  const at::Tensor grid = at::stack(at::broadcast_tensors({x, y, z / half_depth}), 3).unsqueeze(0);
  const auto resample = [&](const at::Tensor& volume, int64_t interpolation) {
    volume.copy_(at::grid_sampler_3d(volume.unsqueeze(0).to(at::kFloat), grid, interpolation, repeat_border, false)[0]);
  };
  resample(slices.transpose(0, 1), by_weights);
  if (masks.defined()) resample(masks.unsqueeze(0), by_nearest);
}

void Artefacts::degrade(const at::Tensor& slices, Random& random) const {
  const double bias = draw_strength(options_.bias_field, random), gamma = draw_strength(options_.gamma, random);
  const double blur = draw_strength(options_.blur, random), loss = draw_strength(options_.low_resolution, random);
  const double noise = draw_strength(options_.noise, random);
  if (bias + gamma + blur + loss + noise == 0) return;
  const int64_t count = slices.size(0), size = slices.size(2);
  at::Tensor grey = (slices.to(at::kFloat) * batch_scaling.deviation + batch_scaling.mean).contiguous();
  if (bias > 0) grey = grey * (bias * smooth_field(places_, count, 1, random)).exp().unsqueeze(1);
  if (gamma > 0) grey = grey.sign() * grey.abs().pow(std::exp(random.uniform() < 0.5 ? gamma : -gamma));
  if (blur > 0) {
    const at::Tensor matrix = blurring_matrix(places_, blur);
    grey = matrix.matmul(grey).matmul(matrix.t());
  }
  if (loss > 0) {
    const int64_t side = std::max<int64_t>(2, std::llround(static_cast<double>(size) * (1 - loss)));
    grey = at::upsample_bilinear2d(at::upsample_bilinear2d(grey, {side, side}, false), {size, size}, false);
  }
  if (noise > 0) {
    // A generator on the device would make the draws depend on which device it is.
    const int64_t first = random.below(noise_pictures), down = random.below(size), across = random.below(size);
    const at::Tensor rows = at::arange(first, first + grey.numel() / size / size, places_.options().dtype(at::kLong));
    grey = grey +
           noise * noise_.roll({down, across}, {1, 2}).index_select(0, rows.remainder(noise_pictures)).view_as(grey);
  }
  slices.copy_((grey - batch_scaling.mean) / batch_scaling.deviation);
}

}  // namespace mri
