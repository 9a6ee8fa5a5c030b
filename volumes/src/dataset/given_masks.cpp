#include "volumes/internal/dataset/given_masks.h"

#include <fmt/format.h>

#include "mri/base/error.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/src/prepare/mask.h"

namespace mri {
namespace {

LabelMap label_map_in(const std::filesystem::path& file, const std::optional<Grid>& grid,
                      const std::vector<MaskClass>& classes) try {
  const Mask mask = read_mask(file, grid.value_or(Grid()), classes);
  const Grid& own = grid ? *grid : mask.labels.grid;
  return {own, mask_on_image(mask, own)};
} catch (const Error& error) {
  throw Error(fmt::format("Cannot use the mask {}. {}", file.string(), error.what()));
}

}  // namespace

std::optional<LabelMap> given_mask(const Dataset& dataset, size_t exam, size_t series) {
  const StackMask& mask = dataset.stack_masks.at(exam).at(series);
  if (mask.stack.depth == 0) return std::nullopt;
  return label_map_in(mask.file, entry_of(mask.stack).provenance.source, parse_mask_classes(dataset.mask_declaration));
}

LabelMap read_label_map(const std::filesystem::path& file, const std::optional<Grid>& grid) {
  return label_map_in(file, grid, {});
}

LabelMap prepared_mask(const CachedStack& mask) {
  LabelMap map{{{mask.size, mask.size, mask.depth}}, std::vector<int16_t>(mask.voxel_count())};
  const MappedStack mapped(mask);
  for (int64_t voxel = 0; voxel < mask.voxel_count(); ++voxel)
    map.values[voxel] = static_cast<int16_t>(mapped.stored(voxel));
  return map;
}

}  // namespace mri
