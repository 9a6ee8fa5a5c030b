#include "volumes/internal/dataset/given_masks.h"

#include <fmt/format.h>

#include "mri/base/error.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/src/prepare/mask.h"

namespace mri {

std::optional<LabelMap> given_mask(const Dataset& dataset, size_t exam, size_t series) {
  const StackMask& given = dataset.stack_masks.at(exam).at(series);
  if (given.stack.depth == 0) return std::nullopt;
  const CacheEntry entry = entry_of(given.stack);
  const Grid& grid = entry.provenance.source;
  const std::vector<MaskClass> classes = parse_mask_classes(dataset.mask_declaration);
  try {
    Mask mask = read_mask(given.file, grid, {classes, dataset.unknown_in_masks, !entry.remarks.segments.empty()});
    respell_binary(mask, sole_value(classes));
    return LabelMap{grid, mask_on_image(mask, grid)};
  } catch (const Error& error) {
    throw Error(fmt::format("Cannot use the mask {}. {}", given.file.string(), error.what()));
  }
}

LabelMap prepared_mask(const CachedStack& mask) {
  LabelMap map{{{mask.size, mask.size, mask.depth}}, std::vector<int16_t>(mask.voxel_count())};
  const MappedStack mapped(mask);
  for (int64_t voxel = 0; voxel < mask.voxel_count(); ++voxel)
    map.values[voxel] = static_cast<int16_t>(mapped.stored(voxel));
  return map;
}

}  // namespace mri
