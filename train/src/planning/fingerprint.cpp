#include "train/src/planning/fingerprint.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "batching/internal/slice_store.h"
#include "mri/batching/plan.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/dataset/given_masks.h"

namespace mri {
namespace {

constexpr double most_of_them = 0.95;

// As a share of the slice's side.
double centred_square_around(const Box& box, int size) {
  const auto& [first, last] = box;
  const int64_t margin = std::min({first[0], first[1], size - 1 - last[0], size - 1 - last[1]});
  return 1 - 2 * static_cast<double>(margin) / size;
}

// Likewise, for the rows and columns that are more than noise in some slice.
double centred_square_around_body(const CachedStack& stack) {
  constexpr double brighter_than_air = 0.12;
  const at::Tensor body = at::avg_pool2d(greys_of(stack).unsqueeze(1), 3, 1, 1).amax({0, 1}) > brighter_than_air;
  const at::Tensor lines = (body.any(0) | body.any(1)).nonzero();
  if (lines.numel() == 0) return 1;
  return 1 - 2 * static_cast<double>(at::minimum(lines, stack.size - 1 - lines).min().item<int64_t>()) / stack.size;
}

// The volume of the square slices that would hold these scans. Nothing if any cannot be cut so without loss.
std::optional<double> volume_when_cut_in(Plane plane, const std::vector<Provenance>& scans) {
  std::vector<double> sides, depths;
  for (const Provenance& scan : scans) {
    const Grid& grid = scan.source;
    const std::array<double, 3> spacing = grid.spacing();
    int axis = 0;
    while (axis < 3 && grid.plane(axis) != plane) ++axis;
    if (axis == 3 || !grid.has_spacing || std::ranges::max(spacing) > 1.5 * std::ranges::min(spacing))
      return std::nullopt;
    const auto length = [&](int along) {
      return static_cast<double>(grid.shape.at(along % 3)) * spacing.at(along % 3);
    };
    sides.push_back(std::max(length(axis + 1), length(axis + 2)));
    depths.push_back(length(axis));
  }
  return std::pow(quantile_of(sides, most_of_them), 2) * quantile_of(depths, 0.5);
}

}  // namespace

double quantile_of(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<size_t>(std::ceil(share * static_cast<double>(values.size() - 1))));
}

Fingerprint fingerprint_of(const Dataset& dataset) {
  constexpr size_t least_masks = 20;
  const std::vector<int> train = exams_in(dataset.manifest, Split::train);
  const int64_t series = dataset.series_are_channels ? 1 : std::ssize(dataset.manifest.series);
  Fingerprint found;
  std::vector<Provenance> scans;
  std::vector<double> pixels, sides, lengths, of_masks, of_bodies, depths;
  std::multimap<std::optional<int>, double> organs;  // by fold
  for (const int exam : train) {
    depths.push_back(depths_of(dataset, {exam}).front().slices);
    for (int64_t one = 0; one < series; ++one) {
      if (dataset.stacks[exam][one].depth == 0) continue;
      const auto& [source, to_source, shape, given] =
          scans.emplace_back(entry_of(dataset.stacks[exam][one]).provenance);
      found.has_sizes = found.has_sizes && source.has_spacing;
      found.some_have_sizes = found.some_have_sizes || source.has_spacing;
      const std::array spacing = source.has_spacing ? given : std::array{1.0, 1.0, 1.0};
      pixels.push_back(std::min(spacing[0], spacing[1]));
      sides.push_back(std::max(static_cast<double>(shape[0]) * spacing[0], static_cast<double>(shape[1]) * spacing[1]));
      lengths.push_back(static_cast<double>(shape[2]) * spacing[2]);
      of_bodies.push_back(centred_square_around_body(dataset.stacks[exam][one]) * sides.back());
      const CachedStack mask = mask_of(dataset, exam, one).stack;
      const std::optional<Box> box = mask.depth > 0 ? box_around(prepared_mask(mask)) : std::nullopt;
      if (!box) continue;
      of_masks.push_back(centred_square_around(*box, mask.size) * sides.back());
      const auto extent = static_cast<double>(std::max((*box)[1][0] - (*box)[0][0], (*box)[1][1] - (*box)[0][1]) + 1);
      organs.emplace(dataset.manifest.exams[exam].fold, extent / mask.size * sides.back());
    }
  }
  found.pixel = quantile_of(pixels, 0.5);
  found.field = quantile_of(sides, most_of_them);
  found.field_of_body = quantile_of(of_bodies, most_of_them);
  found.widest = std::ranges::max(sides);
  found.widest_body = std::ranges::max(of_bodies);
  found.depth = static_cast<int>(quantile_of(depths, 0.5));
  found.deepest = static_cast<int>(std::ranges::max(depths));
  found.channels = static_cast<int>(std::ssize(dataset.manifest.series) / series);
  found.exams = static_cast<int>(train.size());
  const double length = quantile_of(lengths, 0.5);
  found.has_thin_slices =
      found.has_sizes && 4 * length >= found.field && series == 1 && length <= 1.5 * found.pixel * found.depth;
  if (!of_masks.empty()) found.widest_mask = std::ranges::max(of_masks);
  if (of_masks.size() >= least_masks) found.field_of_masks = std::ranges::max(of_masks);

  for (auto held_out = organs.begin(); held_out != organs.end(); held_out = organs.upper_bound(held_out->first)) {
    std::vector<double> others;
    for (const auto& [fold, side] : organs) {
      if (!fold || fold != held_out->first) others.push_back(side);
    }
    if (!others.empty()) found.organ = std::min(found.organ.value_or(HUGE_VAL), quantile_of(others, 0.9));
  }
  double least = 0.85 * found.field * found.field * length;
  for (const Plane plane : {Plane::axial, Plane::coronal, Plane::sagittal}) {
    const std::optional<double> volume = series == 1 ? volume_when_cut_in(plane, scans) : std::nullopt;
    if (!volume || *volume >= least) continue;
    least = *volume;
    found.leaner_plane = plane;
  }
  return found;
}

}  // namespace mri
