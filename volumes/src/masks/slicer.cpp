#include "volumes/src/masks/slicer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "volumes/internal/tables/cells.h"
#include "volumes/src/masks/whole_values.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/text_header.h"

namespace mri {
namespace {

constexpr size_t most_layers = 256;

using SegmentPlaces = std::map<std::pair<int, int>, size_t>;  // by layer and value

SegmentPlaces describe_segments(const scans::TextHeader& header, int layers, scans::Annotation& annotation) {
  SegmentPlaces places;
  for (int index = 0;; ++index) {
    const auto field = [&](std::string_view key) {
      const auto found = header.user_fields.find(fmt::format("Segment{}_{}", index, key));
      return found == header.user_fields.end() ? std::string() : std::string(trimmed(found->second));
    };
    const auto number = [&](std::string_view key, int if_absent) {
      if (field(key).empty()) return if_absent;
      if (!is_digits(field(key)) || field(key).size() > 5)
        scans::refuse_damaged(header.file, fmt::format("its Segment{}_{} is no whole number", index, key));
      return std::stoi(field(key));
    };
    const std::string name = field("Name").empty() ? field("ID") : field("Name");
    if (name.empty()) return places;
    // Before version 4.11, each segment had a layer to itself, and the header said neither.
    const int layer = number("Layer", layers > 1 ? index : 0);
    const int value = number("LabelValue", layers > 1 ? 1 : index + 1);
    if (layer >= layers) scans::refuse_damaged(header.file, fmt::format("it lacks the layer of {}", shown(name)));
    places.try_emplace({layer, value}, annotation.segments.size());
    annotation.add_segment(value, is_utf8(name) ? name : "");
  }
}

}  // namespace

std::optional<scans::Annotation> read_slicer_segmentation(const Listing& listing) {
  if (listing.stacks.empty() || !listing.problems.empty()) return std::nullopt;
  const StackInfo& first = listing.stacks.front();
  const std::string extension = scans::lower_case(first.files.front().extension());
  if ((extension != ".nrrd" && extension != ".nhdr") || listing.stacks.back().files != first.files) return std::nullopt;
  scans::Annotation annotation{.file = first.files.front(), .grid = first.grid, .warnings = first.warnings};
  const int layers = static_cast<int>(listing.stacks.size());
  SegmentPlaces places = describe_segments(scans::TextHeader(annotation.file), layers, annotation);
  if (places.empty()) return std::nullopt;
  if (listing.stacks.size() > most_layers)
    scans::refuse(annotation.file, fmt::format("is over the limit of {} layers.", most_layers));
  for (int layer = 0; layer < layers; ++layer) {
    const Volume volume = with_whole_values(read_stack(listing.stacks[layer]), {});
    const auto& values = std::get<std::vector<int16_t>>(volume.voxels);
    for (int64_t voxel = 0; voxel < std::ssize(values); ++voxel) {
      if (values[voxel] == 0) continue;
      const auto [place, undescribed] = places.try_emplace({layer, values[voxel]}, annotation.segments.size());
      if (undescribed) annotation.add_segment(values[voxel], "");
      annotation.add_voxel(annotation.segments[place->second], voxel);
    }
  }
  return annotation;
}

}  // namespace mri
