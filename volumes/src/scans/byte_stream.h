#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "base/internal/zip.h"

namespace mri::scans {

/// Reads a file forwards, inflating it if asked. It may lie in a zip archive. Every failure throws an Error that names
/// the file.
class ByteStream {
 public:
  /// Positions count from `start`, and in inflated bytes if `compressed` (gzip or zlib).
  explicit ByteStream(std::filesystem::path file, bool compressed = false, int64_t start = 0);
  ~ByteStream();
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  /// Fewer than `count` bytes only at the end.
  std::string read_up_to(int64_t count);
  void read(void* into, int64_t count);
  /// Backwards only if not compressed.
  void skip_to(int64_t position);
  /// Refuses a file that cannot hold `size` bytes, without reading it.
  void check_room_for(int64_t size) const;
  /// Reads to the end, where a compressed stream has its checksum, and refuses one shorter than `size`.
  void verify(int64_t size);
  /// Whether it has just `size` bytes.
  bool ends_at(int64_t size);

  [[nodiscard]] int64_t position() const { return position_; }
  /// Whether reaching a position costs as much as reading up to it.
  [[nodiscard]] bool is_sequential() const { return inflater_ || zipped_; }

 private:
  struct Inflater;

  int64_t read_stored(void* into, int64_t count, int64_t offset) const;
  int64_t read_some(void* into, int64_t count);

  std::filesystem::path file_;
  int descriptor_ = -1;
  std::unique_ptr<ZippedFile> zipped_;  // in place of the descriptor
  int64_t start_;
  int64_t stored_size_ = 0;
  int64_t position_ = 0;
  std::unique_ptr<Inflater> inflater_;
};

bool starts_as_gzip(const std::filesystem::path& file);

}  // namespace mri::scans
