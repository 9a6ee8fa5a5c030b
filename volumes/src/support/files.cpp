#include "volumes/src/support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <sstream>
#include <system_error>

#include "mri/volumes/error.h"

namespace mri {

namespace fs = std::filesystem;

std::string read_file(const fs::path& file) {
  if (fs::is_directory(file)) throw Error(fmt::format("{} is a folder, not a file.", file.string()));
  const std::ifstream in(file, std::ios::binary);
  if (!in) throw Error(fmt::format("Cannot read {}: {}.", file.string(), std::generic_category().message(errno)));
  std::ostringstream bytes;
  bytes << in.rdbuf();
  return std::move(bytes).str();
}

void write_file(const fs::path& file, const std::vector<std::string_view>& parts) {
  // Several threads, processes and hosts may write the same cache entry at once.
  const fs::path partial = file.parent_path() / fmt::format(".{}-{:08x}.part", getpid(), std::random_device{}());
  std::ofstream out(partial, std::ios::binary);
  for (const std::string_view part : parts) out.write(part.data(), static_cast<std::streamsize>(part.size()));
  out.close();
  std::error_code failure(out ? 0 : errno, std::generic_category());
  if (out) fs::rename(partial, file, failure);
  if (!out || failure) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw Error(fmt::format("Cannot write {}: {}.", file.string(), failure.message()));
  }
}

}  // namespace mri
