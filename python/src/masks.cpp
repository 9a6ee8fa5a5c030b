// Masks on their scans' own grids.

#include "base/internal/files.h"
#include "mri/volumes/write.h"
#include "python/src/binding.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/dataset/given_masks.h"

namespace mri {
namespace {

/// [slices, rows, columns], which are a Grid's axes from the last to the first.
using MaskArray = nb::ndarray<const int16_t, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

void write_labels(const std::filesystem::path& file, const Grid& grid, std::vector<int16_t> values) {
  make_folder(file.parent_path());
  write_nifti(file, {grid, std::move(values), false, {}, {}, {}});
}

void write_on_scan(const std::filesystem::path& file, const MaskArray& values, const CachedStack& stack) {
  write_labels(file, entry_of(stack).provenance.source, {values.data(), values.data() + values.size()});
}

void write_with_spacing(const std::filesystem::path& file, const MaskArray& values,
                        const std::optional<std::array<double, 3>>& spacing) {
  Grid grid{.has_spacing = spacing.has_value()};
  for (size_t axis = 0; axis < 3; ++axis) {
    grid.shape[axis] = static_cast<int64_t>(values.shape(2 - axis));
    grid.affine[axis][axis] = spacing ? (*spacing)[2 - axis] : 1;
  }
  write_labels(file, grid, {values.data(), values.data() + values.size()});
}

// With the data set's own values, in whatever format it came.
void write_true_mask(const std::filesystem::path& file, const CachedStack& mask, const std::filesystem::path& source,
                     const std::vector<std::string>& declaration, const std::vector<double>& unknown) {
  Dataset one{{}, {}, {}};
  one.stack_masks = {{StackMask{mask, source}}};
  one.mask_declaration = declaration;
  one.unknown_in_masks = unknown;
  LabelMap map = given_mask(one, 0, 0).value();
  write_labels(file, map.grid, std::move(map.values));
}

// The shape of its scan, and the Provenance::to_source.
std::tuple<std::array<int64_t, 3>, Affine> place_in_scan(const CachedStack& stack) {
  const Provenance from = entry_of(stack).provenance;
  return {from.source.shape, from.to_source};
}

}  // namespace

void bind_masks(nb::module_& module) {
  module.def("write_on_scan", write_on_scan);
  module.def("write_with_spacing", write_with_spacing, nb::arg(), nb::arg(), nb::arg().none());
  module.def("write_true_mask", write_true_mask);
  module.def("place_in_scan", place_in_scan);
}

}  // namespace mri
