#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "mri/volumes/plane.h"

namespace mri {

/// A prepared stack in the cache: [depth, size, size] of uint8 or int16. Cheap to copy; holds no open file.
struct CachedStack {
  std::filesystem::path file;
  int depth = 0;  ///< 0 stands for a series that the exam lacks
  int size = 0;
  int bytes_per_voxel = 1;
  /// stored * scale + offset is 0 at the stack's low percentile and 1 at its high one. The top is not clipped.
  float scale = 1;
  float offset = 0;
  Plane plane = Plane::unknown;

  [[nodiscard]] int64_t voxel_count() const { return int64_t{depth} * size * size; }
};

/// Maps a cached stack's voxels into memory for as long as it lives.
class MappedStack {
 public:
  explicit MappedStack(const CachedStack& stack);
  ~MappedStack();
  MappedStack(const MappedStack&) = delete;
  MappedStack& operator=(const MappedStack&) = delete;

  [[nodiscard]] std::span<const std::byte> voxels() const { return voxels_; }

 private:
  std::span<std::byte> mapping_;
  std::span<const std::byte> voxels_;
};

}  // namespace mri
