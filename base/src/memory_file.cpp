#include "base/internal/memory_file.h"

#include <linux/memfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace mri {

// By its number, since glibc has had a function for it only since 2.27.
MemoryFile::MemoryFile() : descriptor_(static_cast<int>(syscall(SYS_memfd_create, "mri-train", MFD_CLOEXEC))) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "Cannot make a file in memory");
}

MemoryFile::~MemoryFile() { close(descriptor_); }

void MemoryFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) throw std::system_error(errno, std::generic_category(), "Cannot unpack a file into memory");
    bytes.remove_prefix(written);
  }
}

std::string MemoryFile::path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

}  // namespace mri
