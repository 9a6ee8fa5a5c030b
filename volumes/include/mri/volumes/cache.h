#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "mri/volumes/plane.h"

namespace mri {

struct HeldStack;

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
  uint64_t fingerprint = 0;                    ///< a hash of the voxels
  float pixel_mm = 0;                          ///< the width of its pixels; 0 where the file gives no sizes
  float slice_mm = 0;                          ///< likewise, from one slice to the next
  std::shared_ptr<const HeldStack> held = {};  ///< in place of `file`, under DatasetRequest::in_memory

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
  /// One voxel as stored.
  [[nodiscard]] int stored(int64_t index) const {
    return wide_ ? reinterpret_cast<const int16_t*>(voxels_.data())[index] : static_cast<int>(voxels_[index]);
  }

 private:
  bool wide_;
  std::shared_ptr<const HeldStack> held_;
  std::span<std::byte> mapping_;
  std::span<const std::byte> voxels_;
};

}  // namespace mri
