#include "volumes/src/prepare/regrid.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "mri/volumes/error.h"

namespace mri {
namespace {

using Shape = std::array<int64_t, 3>;

// In voxels. Headers round their geometry, but a mask of another scan is off by far more.
constexpr double mask_tolerance = 0.1;

Eigen::Matrix4d matrix_of(const Affine& affine) {
  Eigen::Matrix4d matrix = Eigen::Matrix4d::Identity();
  for (int row = 0; row < 3; ++row) matrix.row(row) = Eigen::RowVector4d(affine.at(row).data());
  return matrix;
}

// Fills a grid of `shape`, axis 0 fastest, with the nearest values of another that `to_other` leads to.
template <class Value>
std::vector<Value> sample_nearest(const Shape& shape, const Eigen::Matrix4d& to_other, const Value* other,
                                  const Shape& other_shape, const Shape& other_strides) {
  std::vector<Value> values(shape[0] * shape[1] * shape[2]);
  Value* next = values.data();
  for (int64_t k = 0; k < shape[2]; ++k) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      Eigen::Vector4d place = to_other * Eigen::Vector4d(0, static_cast<double>(j), static_cast<double>(k), 1);
      for (int64_t i = 0; i < shape[0]; ++i, ++next, place += to_other.col(0)) {
        int64_t offset = 0;
        for (int axis = 0; axis < 3 && offset >= 0; ++axis) {
          const auto index = static_cast<int64_t>(std::floor(place[axis] + 0.5));
          offset = index >= 0 && index < other_shape.at(axis) ? offset + index * other_strides.at(axis) : -1;
        }
        if (offset >= 0) *next = other[offset];
      }
    }
  }
  return values;
}

// From the image's indices to the mask's.
Eigen::Matrix4d match_grids(const Grid& image, const Grid& mask) {
  if (image.has_orientation != mask.has_orientation) {
    throw Error(
        fmt::format("{} has no orientation, so the two could be mirrored or transposed against each other. Save both "
                    "with their geometry, such as in NIfTI.",
                    image.has_orientation ? "It" : "Its image"));
  }
  if (!image.has_orientation) {
    if (image.shape == mask.shape) return Eigen::Matrix4d::Identity();
    throw Error(
        fmt::format("It has {} voxels and its image {}.", fmt::join(mask.shape, " x "), fmt::join(image.shape, " x ")));
  }
  const Eigen::Matrix4d exact = matrix_of(mask.affine).inverse() * matrix_of(image.affine);
  Eigen::Matrix4d whole = exact.array().round();
  bool same = image.voxel_count() == mask.voxel_count() &&
              whole.topLeftCorner<3, 3>().cwiseAbs().colwise().sum().isOnes() &&
              whole.topLeftCorner<3, 3>().cwiseAbs().rowwise().sum().isOnes();
  for (int corner = 0; corner < 8 && same; ++corner) {
    Eigen::Vector4d index(0, 0, 0, 1);
    for (int axis = 0; axis < 3; ++axis)
      index[axis] = static_cast<double>(((corner >> axis) & 1) * (image.shape.at(axis) - 1));
    const Eigen::Vector4d place = whole * index;
    same = (exact * index - place).cwiseAbs().maxCoeff() < mask_tolerance;
    for (int axis = 0; axis < 3; ++axis)
      same = same && (place[axis] == 0 || place[axis] == static_cast<double>(mask.shape.at(axis) - 1));
  }
  if (same) return whole;
  const auto told = [](const Grid& grid) {
    return fmt::format("{} voxels of {:.3g} mm from ({:.1f}, {:.1f}, {:.1f})", fmt::join(grid.shape, " x "),
                       fmt::join(grid.spacing(), " x "), grid.affine[0][3], grid.affine[1][3], grid.affine[2][3]);
  };
  throw Error(fmt::format(
      "Its geometry is not its image's: it has {}, and the image {}, or their axes differ. "
      "Resample it onto the image's grid{}.",
      told(mask), told(image), image.shape == mask.shape ? ", or give it the image's header if its own was lost" : ""));
}

template <class Stored>
std::string stored_as(const std::vector<float>& values) {
  const std::vector<Stored> stored(values.begin(), values.end());
  return {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored)};
}

}  // namespace

PreparedStack prepare_mask(const Volume& mask, const Provenance& image, int size) {
  const Eigen::Matrix4d to_mask = match_grids(image.source, mask.grid) * matrix_of(image.to_source);
  std::vector<float> values = mask.values();
  for (float& value : values) {
    // Files that store integers with a slope give them back a little off.
    if (value < -0.01 || value > INT16_MAX || std::abs(value - std::round(value)) > 0.01)
      throw Error(fmt::format("It holds {}, and a mask holds whole numbers from 0 to {}.", value, INT16_MAX));
    value = std::round(value);
  }
  values = sample_nearest({size, size, image.shape[2]}, to_mask, values.data(), mask.grid.shape, mask.strides());
  const bool bytes = std::ranges::max(values) <= UINT8_MAX;
  return {.voxels = bytes ? stored_as<uint8_t>(values) : stored_as<int16_t>(values),
          .depth = static_cast<int>(image.shape[2]),
          .size = size,
          .bytes_per_voxel = bytes ? 1 : 2,
          .provenance = image};
}

bool is_cropped(const Volume& mask, const Provenance& image, int size) {
  const Eigen::Matrix4d to_prepared = (match_grids(image.source, mask.grid) * matrix_of(image.to_source)).inverse();
  const std::vector<float> values = mask.values();
  const Shape strides = mask.strides();
  for (int64_t voxel = 0; voxel < std::ssize(values); ++voxel) {
    if (values[voxel] < 0.5) continue;
    Eigen::Vector4d index(0, 0, 0, 1);
    for (int axis = 0; axis < 3; ++axis)
      index[axis] = static_cast<double>(voxel / strides.at(axis) % mask.grid.shape.at(axis));
    const Eigen::Vector2d pixel = (to_prepared * index).head<2>();
    if (pixel.minCoeff() < -0.5 || pixel.maxCoeff() > size - 0.5) return true;
  }
  return false;
}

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

}  // namespace mri
