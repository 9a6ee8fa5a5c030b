#pragma once

#include <string>
#include <vector>

#include "mri/volumes/prepare.h"
#include "mri/volumes/volume.h"

namespace mri {

inline constexpr int64_t max_prepared_voxels = int64_t{1} << 30;

/// In the patient, as Affine gives them.
using Point = std::array<double, 3>;

/// Where a prepared stack came from.
struct Provenance {
  Grid source = {};
  Affine to_source = {};               ///< takes a prepared (column, row, slice, 1) to indices of `source`
  std::array<int64_t, 3> shape = {};   ///< the source's columns, rows and slices, once turned to face our way
  std::array<double, 3> spacing = {};  ///< likewise, in millimetres; 0 where the file gives none
};

/// A stack as the network will see it. The fields are those of CachedStack.
struct PreparedStack {
  std::string voxels = {};
  int depth = 0;
  int size = 0;
  int bytes_per_voxel = 1;
  float scale = 1;
  float offset = 0;
  Plane plane = Plane::unknown;
  bool blank = false;
  Provenance provenance = {};
  std::vector<std::string> warnings = {};
  std::vector<std::string> notes = {};
};

/// Turns, resamples, scales and pads. The slices show what lies around `centre`, or else their own middle. `series`
/// is looked up in Intensity::maps.
PreparedStack prepare(const Volume& volume, const PrepareOptions& options, const std::optional<Point>& centre = {},
                      const std::string& series = {});

/// The longer side of its slices, if the file gives sizes.
std::optional<double> side_in_mm(const Grid& grid, const PrepareOptions& options);

/// The values that Intensity::Kind::robust makes black and white.
std::array<double, 2> robust_black_and_white(const Volume& volume);

}  // namespace mri
