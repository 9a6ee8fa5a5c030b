#include "volumes/src/masks/layers.h"

#include <fmt/format.h>

#include <ranges>

#include "mri/base/error.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/masks/whole_values.h"
#include "volumes/src/scans/scalars.h"

namespace mri {
namespace {

bool is_same_grid(const Grid& one, const Grid& other) {
  const auto is_near = [](double first, double second) { return std::abs(first - second) < 0.01; };
  return one.shape == other.shape &&
         std::ranges::equal(one.affine | std::views::join, other.affine | std::views::join, is_near);
}

// One-hot encodings mostly begin with the background.
void drop_background_layer(scans::Annotation& annotation, const scans::Segment& not_annotated) {
  std::vector<scans::Segment>& segments = annotation.segments;
  std::vector<bool> covered(annotation.grid.voxel_count());
  for (const scans::Run& run : not_annotated.runs) std::fill_n(covered.begin() + run.first, run.count, true);
  const int64_t known = std::ranges::count(covered, false);
  int64_t all = 0, in_last = 0;
  for (const scans::Segment& segment : segments) {
    all += in_last = segment.voxel_count();
    for (const scans::Run& run : segment.runs) std::fill_n(covered.begin() + run.first, run.count, true);
  }
  if (all != known || std::ranges::count(covered, false) > 0) return;
  segments.erase(2 * in_last > all ? segments.end() - 1 : segments.begin());
  int number = 0;
  for (scans::Segment& segment : segments) segment.number = ++number;
}

}  // namespace

scans::Annotation read_layers(const Listing& listing, const std::vector<double>& unknown,
                              scans::Segment& not_annotated) {
  if (!listing.problems.empty()) throw Error(listing.problems.front());
  const StackInfo& first = listing.stacks.front();
  const bool is_one_file = listing.stacks.back().files == first.files;
  if (listing.stacks.size() > most_mask_classes + 1)
    throw Error(
        fmt::format("It holds {} stacks, and there may be {} classes.", listing.stacks.size(), most_mask_classes));
  scans::Annotation annotation{
      .file = listing.path, .grid = first.grid, .frame_of_reference = first.frame_of_reference};
  for (const StackInfo& stack : listing.stacks) {
    const std::string called = is_one_file ? fmt::format("volume {}", stack.number) : shown(stack.description);
    std::vector<int16_t> values;
    try {
      if (!is_one_file && (stack.volume > 1 || stack.files.size() > 2))
        throw Error("It is not one file with one volume.");
      if (!is_same_grid(stack.grid, first.grid)) throw Error("It lies on another grid than the first.");
      const Volume volume = with_whole_values(read_stack(stack), unknown);
      values = std::get<std::vector<int16_t>>(scans::with_first_axis_fastest(volume, volume.voxels));
      const int16_t inside = std::ranges::max(values);
      if (std::ranges::any_of(values, [&](int16_t value) { return value > 0 && value != inside; }))
        throw Error("It holds more values than 0 and one other.");
    } catch (const Error& error) {
      throw Error(fmt::format("It holds {} stacks, so each must be the binary mask of one class, and {} is not. {}",
                              listing.stacks.size(), called, error.what()));
    }
    scans::Segment& segment = annotation.add_segment(stack.number, is_one_file ? "" : stack.description);
    for (int64_t voxel = 0; voxel < std::ssize(values); ++voxel) {
      if (values[voxel] != 0) annotation.add_voxel(values[voxel] > 0 ? segment : not_annotated, voxel);
    }
  }
  if (is_one_file) drop_background_layer(annotation, not_annotated);
  std::erase_if(annotation.segments, [](const scans::Segment& own) { return name_key(own.name) == "background"; });
  return annotation;
}

}  // namespace mri
