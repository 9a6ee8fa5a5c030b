#include "volumes/internal/prepare/regrid.h"

#include "mri/base/error.h"
#include "volumes/src/prepare/nearest.h"
#include "volumes/src/prepare/padding.h"

namespace mri {
namespace {

// False, and no value, more than half a voxel beyond the edge.
bool sample_linear(const float* values, const Shape& shape, const Shape& strides, const Point& place, float& value) {
  Shape steps{};
  Point shares{};
  for (size_t axis = 0; axis < 3; ++axis) {
    const auto last = static_cast<double>(shape[axis] - 1);
    if (!(place[axis] >= -0.5 && place[axis] <= last + 0.5)) return false;
    const double index = std::clamp(place[axis], 0.0, last);
    values += static_cast<int64_t>(index) * strides[axis];
    shares[axis] = index - std::floor(index);
    steps[axis] = index < last ? strides[axis] : 0;
  }
  const auto along = [&](int64_t at) { return values[at] + shares[0] * (values[at + steps[0]] - values[at]); };
  const auto across = [&](int64_t at) { return (1 - shares[1]) * along(at) + shares[1] * along(at + steps[1]); };
  value = static_cast<float>((1 - shares[2]) * across(0) + shares[2] * across(steps[2]));
  return true;
}

}  // namespace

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

Point index_of(const Grid& grid, const Point& point) {
  const Eigen::Vector4d index = matrix_of(grid.affine).inverse() * Eigen::Vector4d(point[0], point[1], point[2], 1);
  return {index[0], index[1], index[2]};
}

Volume on_grid(Volume volume, const Grid& grid) {
  const Shape& own = volume.grid.shape;
  const Eigen::Matrix4d to_own = matrix_of(volume.grid.affine).inverse() * matrix_of(grid.affine);
  const bool placed = volume.grid.has_orientation && grid.has_orientation;
  const bool neither = !volume.grid.has_orientation && !grid.has_orientation;
  if (own == grid.shape &&
      (neither || (placed && (to_own - Eigen::Matrix4d::Identity()).cwiseAbs().maxCoeff() < 1e-4))) {
    volume.grid = grid;
    return volume;
  }
  if (!placed) {
    throw Error(
        "It cannot be laid over the first series: both need their geometry, as in NIfTI or DICOM, or else the "
        "same shape.");
  }
  if (std::optional<Volume> filled = with_padding_filled(volume)) return on_grid(std::move(*filled), grid);
  const std::vector<float> values = volume.values();
  const Shape strides = volume.strides();
  std::vector<float> moved(grid.voxel_count(), std::ranges::min(values));
  int64_t inside = 0;
  float* next = moved.data();
  for (int64_t line = 0; line < grid.shape[1] * grid.shape[2]; ++line) {
    const int64_t row = line % grid.shape[1], slice = line / grid.shape[1];
    Eigen::Vector4d place = to_own * Eigen::Vector4d(0, static_cast<double>(row), static_cast<double>(slice), 1);
    for (int64_t i = 0; i < grid.shape[0]; ++i, ++next, place += to_own.col(0))
      inside += sample_linear(values.data(), own, strides, {place[0], place[1], place[2]}, *next) ? 1 : 0;
  }
  if (inside == 0) throw Error("It lies nowhere within the first series. Register the two, or check their headers.");
  if (2 * inside < grid.voxel_count()) volume.warnings.emplace_back("It covers less than half of the first series.");
  return {grid, std::move(moved), false, {}, std::move(volume.notes), std::move(volume.warnings)};
}

int64_t index_in_scan(const Provenance& provenance, int64_t slice) {
  const auto axis = std::ranges::max(provenance.to_source, {}, [](const auto& row) { return std::abs(row[2]); });
  return std::llround(axis[2] * static_cast<double>(slice) + axis[3]);
}

}  // namespace mri
