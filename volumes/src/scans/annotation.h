#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "mri/volumes/volume.h"

// Masks as annotation tools keep them: named segments, which may overlap.

namespace mri::scans {

inline constexpr size_t max_segments = 32'767;
inline constexpr int64_t max_runs = int64_t{1} << 26;

/// Voxels that follow each other, counted with axis 0 fastest.
struct Run {
  int32_t first;
  int32_t count;
};

struct Segment {
  int number = 0;  ///< the file's own
  std::string name = {};
  std::vector<Run> runs = {};

  [[nodiscard]] int64_t voxel_count() const {
    int64_t count = 0;
    for (const Run& run : runs) count += run.count;
    return count;
  }
};

struct Annotation {
  std::filesystem::path file;
  Grid grid = {};
  std::vector<Segment> segments = {};
  std::string frame_of_reference = {};  ///< as in StackInfo
  std::vector<std::string> warnings = {};
  int64_t runs = 0;

  /// Refuses more than max_segments.
  Segment& add_segment(int number, std::string name);
  /// Refuses more than max_runs in all.
  void add_voxel(Segment& segment, int64_t voxel);
};

/// A SEG on a grid of its own, or an RTSTRUCT on the grid of `scan`. Throws an Error that names the file.
Annotation read_dicom_annotation(const std::filesystem::path& file, const Grid& scan);

}  // namespace mri::scans
