#include "train/src/targets/mask_rules.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/internal/workers.h"
#include "batching/internal/slice_store.h"
#include "mri/base/error.h"
#include "train/src/targets/masks_task.h"
#include "volumes/internal/dataset/given_masks.h"

namespace mri {
namespace {

// By class, then by mask: the column of its centre.
using MaskSurvey = std::vector<std::vector<std::optional<double>>>;

// Within one mask where they share some. Else between masks, as for a left and a right knee.
bool keep_their_sides(const MaskSurvey::value_type& first, const MaskSurvey::value_type& second) {
  constexpr size_t most_partners = 50;
  std::array<std::vector<double>, 2> offsets;
  for (size_t one = 0; one < first.size(); ++one) {
    for (size_t ahead = 0; ahead < std::min(second.size(), most_partners) && first[one]; ++ahead) {
      const size_t two = (one + ahead) % second.size();
      if (second[two]) offsets.at(one == two ? 0 : 1).push_back(*first[one] - *second[two]);
    }
  }
  const std::vector<double>& used = offsets.at(offsets[0].size() >= 3 ? 0 : 1);
  const auto to_the_left = std::ranges::count_if(used, [](double offset) { return offset < -0.5; });
  const auto to_the_right = std::ranges::count_if(used, [](double offset) { return offset > 0.5; });
  return !used.empty() && 5 * std::max(to_the_left, to_the_right) >= 4 * std::ssize(used);
}

// Whether two classes lie in the same order from left to right in nearly all training masks.
bool flip_swaps_classes(const Dataset& dataset, int threads, Log& log) {
  std::vector<CachedStack> all;
  for (const int exam : exams_in(dataset.manifest, Split::train)) {
    for (int64_t series = 0; series < std::ssize(dataset.stacks[exam]); ++series) {
      if (const StackMask mask = mask_of(dataset, exam, series); mask.stack.depth > 0) all.push_back(mask.stack);
    }
  }
  const std::vector<int>& values = dataset.mask_values;
  const size_t count = all.size();
  MaskSurvey survey(values.size(), MaskSurvey::value_type(count));
  run_jobs(count, threads, {"Surveying masks", "masks"}, log, [&](size_t mask) {
    const LabelMap map = prepared_mask(all[mask]);
    for (size_t number = 0; number < values.size(); ++number) {
      if (const auto centre = centre_of(map, values[number])) survey[number][mask] = centre->front();
    }
  });
  for (size_t number = 0; number < values.size(); ++number) {
    for (size_t other = 0; other < number; ++other) {
      if (keep_their_sides(survey[number], survey[other])) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<int> widths_for(int size) {
  std::vector<int> widths = {16, 32, 64};
  for (int side = (size + 3) / 4; side > 10 && widths.size() < 6; side = (side + 1) / 2)
    widths.push_back(widths.back() + 32);
  return widths;
}

void choose_levels(const Dataset& dataset, int size, ModelOptions& options) {
  if (options.widths.empty()) options.widths = widths_for(size / options.cascade);
  if (options.reach.size() > options.widths.size())
    throw Error("--reach has more numbers than the U-Net has levels. Give --widths as many.");
  std::vector<double> shapes;  // a pixel's width over a slice's thickness
  std::vector<int> depths;
  for (const int exam : exams_in(dataset.manifest, Split::train)) {
    for (const CachedStack& stack : dataset.stacks[exam]) {
      if (stack.depth == 0) continue;
      depths.push_back(stack.depth);
      // Without sizes, the scan is taken to be about as deep as it is wide.
      shapes.push_back(stack.slice_mm > 0 ? stack.pixel_mm / stack.slice_mm : std::min(1.0, 1.0 * stack.depth / size));
    }
  }
  std::ranges::sort(shapes);
  std::ranges::sort(depths);
  const int depth = depths.at(depths.size() / 2), furthest = depth == 1 ? 0 : std::clamp(depth / 8, 1, 4);
  const bool given = !options.reach.empty();
  while (options.reach.size() < options.widths.size()) {
    const double shape = std::ldexp(shapes[shapes.size() / 2], static_cast<int>(options.reach.size()));
    const int reach = shape < 0.5 ? 0 : std::min(furthest, std::max(1, static_cast<int>(std::lround(shape / 2))));
    options.reach.push_back(given ? options.reach.back() : reach);
  }
}

void check_mask_options(const Dataset& dataset, const FitOptions& options, Log& log) {
  const Flip flip = options.augment.enabled ? options.augment.flip : Flip::none;
  classes_named(options.masks.largest_piece, dataset);
  if (options.masks.mirror == true && flip == Flip::none)
    throw Error("--mirror needs a model that is trained with flips. Leave it out, or give --flip.");
  if (options.data.has_masks() && flip == Flip::horizontal &&
      flip_swaps_classes(dataset, options.runtime.threads.value_or(0), log))
    log.warn("--flip horizontal swaps the sides of two classes that keep theirs in the training masks.");
}

std::vector<float> given_amounts(const Dataset& dataset, int exam, int64_t series) {
  std::vector<float> amounts;
  for (int64_t one = 0; one < series; ++one) {
    const StackMask mask = mask_of(dataset, exam, one);
    const CachedStack& stack = dataset.stacks[exam][one];
    const float voxel_ml = (stack.slice_mm > 0 ? stack.pixel_mm * stack.pixel_mm * stack.slice_mm : 1) / 1000;
    const std::vector<int16_t> voxels =
        mask.stack.depth > 0 ? prepared_mask(mask.stack).values : std::vector<int16_t>();
    const bool is_whole = !voxels.empty() && std::ranges::count(voxels, unknown_voxel) == 0;
    for (size_t number = 0; number < dataset.mask_values.size(); ++number) {
      amounts.push_back(is_whole && mask.annotates(number)
                            ? voxel_ml * static_cast<float>(std::ranges::count(voxels, dataset.mask_values[number]))
                            : NAN);
    }
  }
  return amounts;
}

}  // namespace mri
