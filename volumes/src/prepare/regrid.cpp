#include "volumes/internal/prepare/regrid.h"

#include "volumes/src/prepare/nearest.h"

namespace mri {

template <class Value>
Volume on_source_grid(std::span<const Value> prepared, const Provenance& provenance, int size) {
  Volume volume;
  volume.grid = provenance.source;
  volume.voxels = sample_nearest(volume.grid.shape, matrix_of(provenance.to_source).inverse(), prepared.data(),
                                 {size, size, provenance.shape[2]}, {1, size, int64_t{size} * size});
  return volume;
}

template Volume on_source_grid(std::span<const float>, const Provenance&, int);
template Volume on_source_grid(std::span<const int16_t>, const Provenance&, int);

int64_t index_in_scan(const Provenance& provenance, int64_t slice) {
  const auto axis = std::ranges::max(provenance.to_source, {}, [](const auto& row) { return std::abs(row[2]); });
  return std::llround(axis[2] * static_cast<double>(slice) + axis[3]);
}

}  // namespace mri
