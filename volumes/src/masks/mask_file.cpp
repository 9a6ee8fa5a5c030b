#include "volumes/src/masks/mask_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "mri/base/error.h"
#include "mri/volumes/read.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/masks/layers.h"
#include "volumes/src/masks/slicer.h"
#include "volumes/src/masks/whole_values.h"

namespace mri {
namespace {

// Layers each count from 1, and a structure's number may be anything.
void make_numbers_usable(std::vector<scans::Segment>& segments) {
  std::set<int> seen;
  const auto is_usable = [&](const scans::Segment& segment) {
    return segment.runs.empty() ||
           (segment.number >= 1 && segment.number <= INT16_MAX && seen.insert(segment.number).second);
  };
  if (std::ranges::all_of(segments, is_usable)) return;
  int number = 0;
  for (scans::Segment& segment : segments) segment.number = ++number;
}

// Segments whose number is `unknown` join those voxels that are `not_annotated` already.
Mask flatten(scans::Annotation annotation, const MaskReading& reading, scans::Segment not_annotated = {}) {
  const std::vector<MaskClass>& classes = reading.classes;
  make_numbers_usable(annotation.segments);
  Mask mask{.labels = {annotation.grid, {}, false, {}, {}, std::move(annotation.warnings)},
            .frame_of_reference = annotation.frame_of_reference};
  struct Layer {
    int64_t voxels;
    int16_t value;
    const scans::Segment* segment;
  };
  std::vector<Layer> layers;
  for (const scans::Segment& segment : annotation.segments) {
    if (segment.runs.empty()) continue;
    if (std::ranges::count(reading.unknown, segment.number) > 0) {
      std::ranges::copy(segment.runs, std::back_inserter(not_annotated.runs));
      continue;
    }
    const int value = value_for({segment.number, segment.name}, classes);
    if (!segment.name.empty()) mask.segments.push_back({value, segment.name});
    if (value != 0) layers.push_back({segment.voxel_count(), static_cast<int16_t>(value), &segment});
  }
  // A lesion is drawn within its organ, and would vanish under it.
  std::ranges::stable_sort(layers, std::greater{}, &Layer::voxels);
  std::vector<int16_t>& values = mask.labels.voxels.emplace<std::vector<int16_t>>(annotation.grid.voxel_count());
  for (const scans::Run& run : not_annotated.runs) std::fill_n(&values[run.first], run.count, unknown_voxel);
  int64_t shared = 0;
  for (const Layer& layer : layers) {
    for (const scans::Run& run : layer.segment->runs) {
      for (int16_t& value : std::span(values).subspan(run.first, run.count)) {
        shared += value > 0 && value != layer.value ? 1 : 0;
        value = layer.value;
      }
    }
  }
  if (shared > 0) {
    mask.labels.warnings.emplace_back(
        "Its segments overlap, and a voxel has one class, so the smaller segment takes it. --classes chooses "
        "segments.");
  }
  if (layers.empty() && !mask.segments.empty())
    mask.labels.warnings.push_back("It has none of the classes, and counts as empty: " + describe(mask.segments) + ".");
  return mask;
}

std::vector<int> values_held(const Mask& mask) {
  std::vector<uint8_t> seen(INT16_MAX + 1);
  for (const int16_t value : std::get<std::vector<int16_t>>(mask.labels.voxels)) seen[std::max<int>(0, value)] = 1;
  std::vector<int> values;
  for (int value = 1; value <= INT16_MAX; ++value) {
    if (seen[value] != 0) values.push_back(value);
  }
  return values;
}

Mask read_any_format(const std::filesystem::path& path, const Grid& scan, const MaskReading& reading) {
  const Listing listing = list_stacks(path);
  if (listing.annotations.size() > 1) {
    throw Error(fmt::format("It holds {} files of segments or contours, such as {}. Name one.",
                            listing.annotations.size(), listing.annotations.front().string()));
  }
  if (!listing.annotations.empty()) {
    if (!listing.problems.empty()) throw Error(listing.problems.front());
    Mask mask = flatten(scans::read_dicom_annotation(listing.annotations.front(), scan), reading);
    mask.goes_by_name = mask.is_box = true;
    return mask;
  }
  if (std::optional<scans::Annotation> segmentation = read_slicer_segmentation(listing)) {
    Mask mask = flatten(std::move(*segmentation), reading);
    mask.goes_by_name = listing.stacks.size() > 1 || has_names(reading.classes);
    return mask;
  }
  if (listing.stacks.size() > 1) {
    scans::Segment not_annotated;
    scans::Annotation layers = read_layers(listing, reading.unknown, not_annotated);
    std::vector<std::string> names;
    for (const scans::Segment& segment : layers.segments) {
      if (!segment.name.empty()) names.push_back(segment.name);
    }
    Mask mask = flatten(std::move(layers), {reading.classes}, std::move(not_annotated));
    mask.goes_by_name = !names.empty();
    mask.structure_files = std::move(names);
    return mask;
  }
  std::vector<std::string> notes;
  const Selector any;
  const StackInfo& stack = choose_stack(listing, any, notes);
  Mask mask{.labels = with_whole_values(read_stack(stack), reading.unknown),
            .frame_of_reference = stack.frame_of_reference};
  const std::vector<int> values = values_held(mask);
  // Other exams' folders may hold more structures, and then this file's name says which it is.
  const bool may_be_structure = is_directory(path) && values.size() == 1;
  if (may_be_structure) mask.structure_files = {stack.description};
  const bool is_structure = may_be_structure && reading.files_are_names;
  if (is_structure) mask.segments = {{value_for({values[0], stack.description}, reading.classes), stack.description}};
  if (!has_names(reading.classes)) return mask;
  const int by_name =
      may_be_structure && !is_digits(stack.description) ? value_for({0, stack.description}, reading.classes) : 0;
  if (by_name > 0 || is_structure) mask.segments = {{by_name, stack.description}};
  std::vector<int16_t> becomes(INT16_MAX + 1);
  for (const int value : values)
    becomes[value] = static_cast<int16_t>(by_name > 0 || is_structure ? by_name : value_for({value}, reading.classes));
  for (int16_t& value : std::get<std::vector<int16_t>>(mask.labels.voxels)) value = value > 0 ? becomes[value] : value;
  return mask;
}

}  // namespace

Mask read_mask(const std::filesystem::path& path, const Grid& scan, const MaskReading& reading) {
  Mask mask = read_any_format(path, scan, reading);
  mask.values = values_held(mask);
  return mask;
}

bool is_other_binary(const std::vector<int>& values, const std::vector<MaskClass>& segments, int value) {
  return segments.empty() && ((value == 1 && values == std::vector{255}) || (value == 255 && values == std::vector{1}));
}

void respell_binary(Mask& mask, int value) {
  if (!is_other_binary(mask.values, mask.segments, value)) return;
  std::ranges::replace(std::get<std::vector<int16_t>>(mask.labels.voxels), static_cast<int16_t>(mask.values[0]),
                       static_cast<int16_t>(value));
  mask.values = {value};
}

}  // namespace mri
