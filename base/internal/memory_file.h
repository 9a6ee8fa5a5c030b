#pragma once

#include <string>
#include <string_view>

namespace mri {

/// Bytes for a library that reads only from a path. They never reach a disk, and go with this object or the process.
class MemoryFile {
 public:
  MemoryFile();
  ~MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  void append(std::string_view bytes) const;
  [[nodiscard]] std::string path() const;

 private:
  int descriptor_;
};

}  // namespace mri
