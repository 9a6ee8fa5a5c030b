#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reading zip archives without unpacking them. A file in one has a path that goes on past the archive's, as in
// export.zip/t2/0001.dcm. Every failure throws an Error that names the archive.

namespace mri {

inline constexpr int64_t max_zip_files = 200'000;
inline constexpr int64_t max_zip_bytes = int64_t{16} << 30;
/// Of one file in an archive, and of a gzipped DICOM file.
inline constexpr int64_t max_unpacked_bytes = int64_t{1} << 30;

inline bool starts_as_zip(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

/// The zip archive that `path` leads into, if it does.
std::optional<std::filesystem::path> zip_around(const std::filesystem::path& path);

/// The paths of an archive's files, sorted, without hidden ones. Refuses an archive that is over the limits.
std::vector<std::filesystem::path> files_in_zip(const std::filesystem::path& archive);

/// One file of an archive.
class ZippedFile {
 public:
  ZippedFile(const std::filesystem::path& archive, const std::filesystem::path& file);
  ~ZippedFile();
  ZippedFile(const ZippedFile&) = delete;
  ZippedFile& operator=(const ZippedFile&) = delete;

  [[nodiscard]] int64_t size() const { return size_; }
  /// Going back starts the inflating afresh. Reading the last byte checks the file's checksum.
  void read(void* into, int64_t count, int64_t offset);

 private:
  struct Cursor;

  std::unique_ptr<Cursor> cursor_;
  int64_t size_ = 0;
};

}  // namespace mri
