// A network from photographs ignores brightness, size and place by design, and in MRI those are often the finding.
// Stored models depend on every number here.

#include <ATen/ATen.h>

#include <map>
#include <numbers>

#include "models/internal/layers/layers.h"
#include "models/internal/layers/slice_features.h"

namespace mri {
namespace {

// Blurs are in pixels of this side, and so in shares of the field.
constexpr int64_t working_side = 48, thumbnail_side = 16;

at::Tensor gaussian_blur(const at::Tensor& greys, double deviation) {
  const at::Tensor place = at::arange(working_side, greys.options());
  // The floor keeps denormal numbers out, which are slow.
  const at::Tensor kernel = (-0.5 * ((place.unsqueeze(1) - place) / deviation).square()).clamp_min(-30).softmax(1);
  return kernel.matmul(greys).matmul(kernel.t());
}

// From [n, maps, side, side] to `count` maps for each, less a threshold that starts at `first` and rises by `step`.
at::Tensor less_thresholds(const at::Tensor& maps, int64_t count, double first, double step) {
  return (maps.unsqueeze(2) - (first + step * at::arange(count, maps.options())).view({-1, 1, 1})).flatten(1, 2);
}

// Bright and dark spots, without the edges and lines that anatomy is full of: the weaker curvature, if both agree.
at::Tensor roundness(const at::Tensor& blurred, double deviation) {
  const at::Tensor wide = at::replication_pad2d(blurred, {1, 1, 1, 1});
  const auto beside = [&](int64_t down, int64_t right) {
    return wide.narrow(2, 1 + down, working_side).narrow(3, 1 + right, working_side);
  };
  const at::Tensor across = beside(0, 1) + beside(0, -1), along = beside(1, 0) + beside(-1, 0);
  const at::Tensor twist = (beside(1, 1) + beside(-1, -1) - beside(1, -1) - beside(-1, 1)) / 4;
  const at::Tensor mean = (across + along) / 2 - 2 * blurred;
  const at::Tensor spread = ((across - along).square() / 4 + twist.square() + 1e-12).sqrt();
  return at::cat({-mean - spread, mean - spread}, 1).relu() * (4 * deviation * deviation);
}

// The mean of each map, and where it lies: its means under cosines of up to two half waves each way.
void add_amounts_and_places(const at::Tensor& maps, std::vector<FeatureKind>& kinds) {
  const at::Tensor angle = (at::arange(working_side, maps.options()) + 0.5) * (std::numbers::pi / working_side);
  const at::Tensor waves = (angle.unsqueeze(1) * at::arange(3, maps.options())).cos() / working_side;
  // [n, maps, waves across, waves down]
  const at::Tensor means = maps.matmul(waves).transpose(2, 3).matmul(waves);
  const at::Tensor level = means.select(2, 0);
  kinds.push_back({level.select(2, 0)});
  kinds.push_back({means.select(2, 1).flatten(1), Sidedness::turns_sign});
  kinds.push_back({at::cat({level.slice(2, 1), means.select(2, 2)}, 2).flatten(1)});
}

}  // namespace

std::vector<FeatureKind> grey_features(const at::Tensor& slices) {
  const at::Tensor whole = rescaled(slices.narrow(1, slices.size(1) / 2, 1).to(at::kFloat), {}).contiguous();
  std::vector<FeatureKind> kinds = {{at::adaptive_avg_pool2d(whole, {thumbnail_side, thumbnail_side}).flatten(1)}};
  std::map<int, at::Tensor> blurred = {{0, at::adaptive_avg_pool2d(whole, {working_side, working_side})}};
  for (const int deviation : {1, 2, 3, 4, 5, 8}) blurred[deviation] = gaussian_blur(blurred[0], deviation);

  add_amounts_and_places(less_thresholds(25 * at::cat({blurred[0], blurred[2]}, 1), 15, 2.5, 2.5).sigmoid(), kinds);

  std::vector<at::Tensor> bands, spots, smooth;
  for (const auto& [fine, coarse] : {std::pair(0, 1), {1, 2}, {2, 4}, {4, 8}, {1, 4}, {2, 8}})
    bands.insert(bands.end(), {blurred[fine] - blurred[coarse], blurred[coarse] - blurred[fine]});
  const at::Tensor contrasts = at::cat(bands, 1);
  add_amounts_and_places(less_thresholds(contrasts, 4, 0, 0.09).relu(), kinds);
  kinds.push_back({at::cat({blurred[0], blurred[1], blurred[2], blurred[4], blurred[8], contrasts}, 1).amax({2, 3})});

  for (const int deviation : {1, 2, 3, 5}) {
    smooth.push_back(blurred[deviation]);
    spots.push_back(roundness(blurred[deviation], deviation));
  }
  const at::Tensor round = at::cat(spots, 1), peaks = at::cat({at::cat(smooth, 1), round}, 1);
  kinds.push_back({at::cat({peaks.amax({2, 3}), less_thresholds(round, 4, 0, 0.1).relu().mean({2, 3})}, 1)});
  // Each half's own peak, so that the highest of a whole stack still tells its half.
  const at::Tensor by_side = peaks.amax(2).unflatten(2, {2, -1}).amax(3);
  const at::Tensor by_height = peaks.amax(3).unflatten(2, {2, -1}).amax(3);
  kinds.push_back({by_side.flatten(1), Sidedness::swaps_pairs});
  kinds.push_back({by_height.flatten(1)});
  return kinds;
}

}  // namespace mri
