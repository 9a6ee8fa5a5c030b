#include "base/internal/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <sstream>
#include <system_error>

#include "base/internal/hash.h"
#include "mri/base/error.h"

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

void write_file(const fs::path& file, const std::vector<std::string_view>& parts, const fs::path& backup) {
  // Several threads, processes and hosts may write the same cache entry at once.
  const fs::path partial = file.parent_path() / fmt::format(".{}-{:08x}.part", getpid(), std::random_device{}());
  std::ofstream out(partial, std::ios::binary);
  for (const std::string_view part : parts) out.write(part.data(), static_cast<std::streamsize>(part.size()));
  out.close();
  std::error_code failure(out ? 0 : errno, std::generic_category());
  if (out && !backup.empty()) fs::rename(file, backup, failure);
  if (out) fs::rename(partial, file, failure);
  if (!out || failure) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw Error(fmt::format("Cannot write {}: {}.", file.string(), failure.message()));
  }
}

void write_private_file(const fs::path& file, std::string_view text) {
  // The folder hides the file until it has its own permissions.
  std::string folder = file.parent_path() / ".private-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    throw Error(fmt::format("Cannot write {}: {}.", file.string(), std::generic_category().message(errno)));
  const fs::path hidden = fs::path(folder) / file.filename();
  std::error_code failure, ignored;
  try {
    write_file(hidden, {text});
  } catch (const Error&) {
    fs::remove_all(folder, ignored);
    throw;
  }
  fs::permissions(hidden, fs::perms::owner_read | fs::perms::owner_write, failure);
  if (!failure) fs::rename(hidden, file, failure);
  fs::remove_all(folder, ignored);
  if (failure) throw Error(fmt::format("Cannot write {}: {}.", file.string(), failure.message()));
}

void append_file(const fs::path& file, std::string_view text) {
  std::error_code ignored;
  const uintmax_t before = fs::file_size(file, ignored);
  std::ofstream out(file, std::ios::binary | std::ios::app);
  out << text;
  out.close();
  if (out) return;
  const std::string reason = std::generic_category().message(errno);
  fs::resize_file(file, before, ignored);
  throw Error(fmt::format("Cannot write {}: {}.", file.string(), reason));
}

void make_folder(const fs::path& folder) {
  std::error_code failure;
  if (!folder.empty()) fs::create_directories(folder, failure);
  if (failure) throw Error(fmt::format("Cannot create {}: {}.", folder.string(), failure.message()));
}

bool is_partial(const fs::path& file) {
  return file.filename().string().starts_with('.') && file.extension() == ".part";
}

std::string file_name_for(std::string_view text) {
  constexpr size_t longest = 100;
  std::string name;
  for (const unsigned char c : text) {
    const bool plain = (c < 128 && std::isalnum(c) != 0) || c == '_' || (!name.empty() && (c == '-' || c == '.'));
    name += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return name.size() <= longest ? name : fmt::format("{}~{:016x}", name.substr(0, longest), hash_of(text));
}

}  // namespace mri
