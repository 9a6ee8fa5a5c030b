#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "mri/volumes/plane.h"

namespace mri {

/// Takes a voxel's indices (i, j, k, 1) to RAS millimetres: x to the patient's right, y to the front, z to the head.
/// Its columns need not be at right angles: a tilted gantry shears a stack.
using Affine = std::array<std::array<double, 4>, 3>;

/// A NIfTI header's qform and sform, as stored. Tools choose differently between the two, so a mask lies on its scan in
/// all of them only if it has both.
struct NiftiForms {
  int32_t qform_code = 0;
  int32_t sform_code = 0;
  int32_t length_unit = 0;         ///< as in xyzt_units
  std::array<float, 4> pixdim{};   ///< the qform's handedness, and the voxel size
  std::array<float, 6> quatern{};  ///< its rotation and offset
  std::array<float, 12> srow{};
};

/// Where a stack's voxels lie. Axes are the file's own: numpy's for .npy, nibabel's for NIfTI, ITK's for NRRD and
/// MetaImage, and (column, row, slice) for DICOM.
struct Grid {
  std::array<int64_t, 3> shape{};
  Affine affine{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
  bool has_orientation = false;        ///< if not, `affine` is diagonal and says nothing about anatomy
  bool has_spacing = false;            ///< if not, `affine` counts voxels, not millimetres
  std::optional<int> slice_axis = {};  ///< where the format fixes it: 2 for DICOM, 0 for .npy
  /// Of a NIfTI file, with the `affine` that they gave. They count only for as long as that is the grid's.
  std::optional<std::pair<NiftiForms, Affine>> forms = {};

  [[nodiscard]] int64_t voxel_count() const { return shape[0] * shape[1] * shape[2]; }
  /// The length of a step along each axis.
  [[nodiscard]] std::array<double, 3> spacing() const;
  /// `slice_axis`, else the axis with clearly the largest spacing, else 2.
  [[nodiscard]] int likely_slice_axis() const;
  /// The anatomical plane nearest to the slices that are stacked along `axis`.
  [[nodiscard]] Plane plane(int axis) const;
};

/// real value = stored value * slope + intercept
struct Rescale {
  double slope = 1;
  double intercept = 0;

  bool operator==(const Rescale&) const = default;
};

/// Integers of up to 16 bits stay as stored. All other types become float.
using Voxels = std::variant<std::vector<uint8_t>, std::vector<int16_t>, std::vector<uint16_t>, std::vector<float>>;

/// Which of a pair, such as the knees, a scan shows. Only DICOM says.
enum class BodySide { unknown, left, right, neither };

/// One 3D stack as read. Its real values are all finite.
struct Volume {
  Grid grid;
  Voxels voxels;
  bool last_axis_fastest = false;     ///< C order, as in most .npy files; otherwise axis 0 is the fastest
  std::vector<Rescale> rescales;      ///< none, one for all voxels, or one for each index of axis 2
  std::vector<std::string> notes;     ///< what was decided for the user, such as leaving a localiser out
  std::vector<std::string> warnings;  ///< what is doubtful about the file
  /// Empty, or in the order of `voxels` whether the file marks each as no part of the picture, like a CT's corners.
  std::vector<bool> padding = {};
  BodySide side = BodySide::unknown;

  /// Voxel (i, j, k) is element i * strides[0] + j * strides[1] + k * strides[2].
  [[nodiscard]] std::array<int64_t, 3> strides() const;
  /// The real values, in the order of `voxels`.
  [[nodiscard]] std::vector<float> values() const;
};

}  // namespace mri
