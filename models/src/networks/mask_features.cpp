#include "models/internal/networks/mask_features.h"

#include <ATen/ATen.h>

#include "mri/models/pooling.h"

namespace mri {
namespace {

// `inside` is [slices, classes, side, side], from 0 to 1.
std::vector<at::Tensor> volume_shape_and_place(const at::Tensor& inside, const Batch& batch, int64_t size) {
  const int64_t side = inside.size(2);
  const auto summed = [&](const at::Tensor& values) { return sum_by_stack(values, batch.owners, batch.depths); };
  const auto highest = [&](const at::Tensor& values) { return max_by_stack(values, batch.owners, batch.depths); };
  const at::Tensor cell_mm = batch.pixel_mm2.sqrt().unsqueeze(1) * size / side;
  const at::Tensor area = inside.sum({2, 3}), cells = summed(area);
  // The 1 takes the measures of an absent class to 0.
  const auto mean_within = [&](const at::Tensor& sums) { return summed(sums) / (cells + 1); };
  const at::Tensor ml = cells * cell_mm.square() * batch.slice_mm.unsqueeze(1) / 1000;
  const at::Tensor outline =
      summed((inside.diff(1, 2).slice(3, 1).square() + inside.diff(1, 3).slice(2, 1).square()).sqrt().sum({2, 3}));

  // Its length, thickness, mean and largest section, and how far it is from a disc.
  std::vector all = {ml,
                     (ml + 1e-6).pow(1.0 / 3),
                     2 * cells / (outline + 1) * cell_mm,
                     (mean_within(area.square()) + 1).sqrt() * cell_mm,
                     (highest(area) + 1).sqrt() * cell_mm,
                     outline / (summed((area + 1).sqrt() - 1) + 1)};
  // How much of a small and of a larger square it fills where it is thickest.
  for (const int64_t window : {5, 11}) {
    const at::Tensor place = at::arange(side, inside.options());
    const at::Tensor box = ((place.unsqueeze(1) - place).abs() <= window / 2).to(at::kFloat) / window;
    all.push_back(highest(box.matmul(inside).matmul(box).amax({2, 3})));
  }
  const at::Tensor line = (at::arange(side, inside.options()) * 2 + 1) / side - 1;
  const at::Tensor depth = cosines_along_stacks(2, batch.owners, batch.depths).slice(1, 1).unsqueeze(2);
  std::vector<at::Tensor> centres;
  for (const auto& [amounts, places] :
       {std::pair(inside.sum(2), line), {inside.sum(3), line}, {area.unsqueeze(2), depth}}) {
    const at::Tensor& centre = centres.emplace_back(mean_within((amounts * places).sum(2)));
    all.push_back(((mean_within((amounts * places.square()).sum(2)) - centre.square()).relu() + 1e-4).sqrt());
  }
  all.insert(all.end(), centres.begin(), centres.end());
  return all;
}

// [slices, regions, side, side]. Squares leave the doubtful cells little say, and a mask that is missed still leaves
// the likeliest place.
at::Tensor regions_of(const at::Tensor& shares, int64_t side) {
  constexpr int64_t ring = 3;
  const at::Tensor all = at::adaptive_avg_pool2d(shares.sum(1, /*keepdim=*/true).square(), {side, side});
  const bool apart = count_regions(shares.size(1)) > 2;
  return at::cat({apart ? at::adaptive_avg_pool2d(shares.square(), {side, side}) : all,
                  at::max_pool2d(all, 2 * ring + 1, 1, ring) - all},
                 1);
}

}  // namespace

at::Tensor mask_features(const at::Tensor& logits, const FrozenMaps& maps, const Batch& batch, int64_t size) {
  // Sharpened, or the faint chances of a large background would outweigh a small class.
  std::vector<at::Tensor> all = volume_shape_and_place((3 * logits).softmax(1).slice(1, 1), batch, size);
  const at::Tensor regions = regions_of(logits.softmax(1).slice(1, 1), maps.front().size(1));
  for (const at::Tensor& own : maps) {
    const at::Tensor weights = at::adaptive_avg_pool2d(regions, {own.size(1), own.size(1)}).flatten(2);
    const at::Tensor sums =
        sum_by_stack(weights.bmm(own.flatten(1, 2).to(at::kFloat)).flatten(1), batch.owners, batch.depths);
    const at::Tensor totals = sum_by_stack(weights.sum(2), batch.owners, batch.depths);
    all.push_back((sums.unflatten(1, {regions.size(1), -1}) / (totals.unsqueeze(2) + 1e-6)).flatten(1));
  }
  return at::cat(all, 1);
}

}  // namespace mri
