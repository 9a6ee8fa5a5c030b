#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "mri/volumes/volume.h"

// From numbers as files store them to Voxels.

namespace mri::scans {

static_assert(std::endian::native == std::endian::little);

struct ScalarType {
  char kind = 'u';  ///< as in numpy: 'u', 'i' or 'f'
  int bytes = 1;
  bool big_endian = false;

  [[nodiscard]] bool is_supported() const;
  bool operator==(const ScalarType&) const = default;
};

template <class T>
T load(const char* bytes, bool big_endian = false) {
  std::array<char, sizeof(T)> copy;
  std::memcpy(copy.data(), bytes, sizeof(T));
  if (big_endian) std::reverse(copy.begin(), copy.end());
  return std::bit_cast<T>(copy);
}

/// Builds a volume's voxels piece by piece, so that memory is touched only as real data arrive.
class VoxelSink {
 public:
  VoxelSink(Volume& volume, ScalarType type);

  /// Room for the next `count` numbers as stored. Fill it, then call commit().
  char* next(int64_t count);
  /// The rescale must be the same for all pieces, or each piece must be one index of axis 2.
  void commit(Rescale rescale = {});
  /// Warns of the voxels that were not finite.
  void finish(const std::filesystem::path& file);

 private:
  Volume& volume_;
  ScalarType type_;
  bool stored_as_kept_;
  int64_t piece_ = 0;
  int64_t not_finite_ = 0;
  std::vector<char> staging_;
};

ScalarType type_of(const Voxels& voxels);
std::string_view bytes_of(const Voxels& voxels);

/// The same voxels with axis 0 fastest.
Voxels with_first_axis_fastest(const Volume& volume, Voxels voxels);

/// Throws an Error that names `file` unless the volume's voxels and rescales fit its grid.
void check_writable(const std::filesystem::path& file, const Volume& volume);

}  // namespace mri::scans
