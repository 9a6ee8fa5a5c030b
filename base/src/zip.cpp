#include "base/internal/zip.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "mri/base/error.h"

namespace fs = std::filesystem;

std::optional<fs::path> mri::zip_around(const fs::path& path) {
  std::error_code ignored;
  fs::path outer = path;
  while (outer.has_relative_path() && !fs::exists(outer, ignored)) outer = outer.parent_path();
  if (outer == path || !fs::is_regular_file(outer, ignored)) return std::nullopt;
  std::string start(4, '\0');
  std::ifstream(outer, std::ios::binary).read(start.data(), std::ssize(start));
  return starts_as_zip(start) ? std::optional(outer) : std::nullopt;
}

#ifdef MRI_WITH_ZIP

#include <sys/stat.h>
#include <zip.h>

#include <map>
#include <mutex>

namespace mri {
namespace {

[[noreturn]] void refuse_zip(const fs::path& path, zip_error_t* error) {
  const int code = zip_error_code_zip(error);
  if (code == ZIP_ER_MEMORY) throw std::bad_alloc();
  if (code == ZIP_ER_NOPASSWD) throw Error(fmt::format("{} needs a password. Unpack it first.", path.string()));
  const bool unsupported = code == ZIP_ER_COMPNOTSUPP || code == ZIP_ER_ENCRNOTSUPP || code == ZIP_ER_MULTIDISK;
  throw Error(fmt::format("{} {} ({}). {}", path.string(), unsupported ? "cannot be read" : "is truncated or damaged",
                          zip_error_strerror(error), unsupported ? "Unpack it first." : "Copy or download it again."));
}

bool is_hidden(const fs::path& part) { return part.native().starts_with('.') || part == "__MACOSX"; }

}  // namespace

struct ZipArchive {
  explicit ZipArchive(const fs::path& path) : handle(nullptr, zip_discard) {
    int code = 0;
    handle.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
    if (!handle) {
      zip_error_t error;
      zip_error_init_with_code(&error, code);
      const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> owner(&error, zip_error_fini);
      refuse_zip(path, &error);
    }
    const int64_t count = zip_get_num_entries(handle.get(), 0);
    uint64_t total = 0;
    for (int64_t index = 0; index < count; ++index) {
      zip_stat_t file;
      if (zip_stat_index(handle.get(), index, 0, &file) != 0) refuse_zip(path, zip_get_error(handle.get()));
      total += file.size;
      if (count > max_zip_files || file.size > uint64_t{max_unpacked_bytes} || total > uint64_t{max_zip_bytes}) {
        throw Error(fmt::format(
            "{} expands past the limit of {} files, {} GiB each and {} GiB in all. If it is sound, unpack it first.",
            path.string(), max_zip_files, max_unpacked_bytes >> 30, max_zip_bytes >> 30));
      }
      std::string written = file.name;
      std::ranges::replace(written, '\\', '/');
      // What is left can lead nowhere but into the archive.
      const fs::path name = fs::path(written).lexically_normal().relative_path();
      if (!name.has_filename() || std::ranges::any_of(name, is_hidden)) continue;
      if (!files.emplace(name, file).second)
        throw Error(fmt::format("{} holds two files called {}. Unpack it first.", path.string(), name.string()));
    }
  }

  std::unique_ptr<zip_t, decltype(&zip_discard)> handle;
  std::map<std::string, zip_stat_t> files;
  std::mutex mutex;  ///< libzip serves one thread at a time
};

namespace {

// Each thread keeps its last archive open, or the directory would be parsed once for every slice.
std::shared_ptr<ZipArchive> open_archive(const fs::path& path) {
  thread_local std::shared_ptr<ZipArchive> last;
  thread_local std::string last_state;
  struct stat status{};
  stat(path.c_str(), &status);
  const std::string state = fmt::format("{} {} {} {} {}", status.st_dev, status.st_ino, status.st_size,
                                        status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  if (state != last_state) {
    last = std::make_shared<ZipArchive>(path);
    last_state = state;
  }
  return last;
}

}  // namespace

std::vector<fs::path> files_in_zip(const fs::path& archive) {
  const std::shared_ptr<ZipArchive> opened = open_archive(archive);
  std::vector<fs::path> paths;
  paths.reserve(opened->files.size());
  for (const auto& [name, file] : opened->files) paths.push_back(archive / name);
  return paths;
}

struct ZippedFile::Cursor {
  fs::path path;
  std::shared_ptr<ZipArchive> archive;
  zip_uint64_t index = 0;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file{nullptr, zip_fclose};
  int64_t position = 0;

  void restart() {
    file.reset(zip_fopen_index(archive->handle.get(), index, 0));
    if (!file) refuse_zip(path, zip_get_error(archive->handle.get()));
    position = 0;
  }

  // The limits were checked on the sizes that the archive states, so those must be the true ones.
  void take(void* into, int64_t count, int64_t expected) {
    const int64_t got = zip_fread(file.get(), into, count);
    if (got < 0) refuse_zip(path, zip_file_get_error(file.get()));
    if (got != expected)
      throw Error(fmt::format("{} is damaged: it has another size than stated. Copy it again.", path.string()));
    position += got;
  }
};

ZippedFile::ZippedFile(const fs::path& archive, const fs::path& file)
    : cursor_(std::make_unique<Cursor>(file, open_archive(archive))) {
  const auto found = cursor_->archive->files.find(file.lexically_relative(archive).lexically_normal());
  if (found == cursor_->archive->files.end()) throw Error(fmt::format("{} is not in its archive.", file.string()));
  cursor_->index = found->second.index;
  size_ = static_cast<int64_t>(found->second.size);
}

ZippedFile::~ZippedFile() {
  const std::scoped_lock lock(cursor_->archive->mutex);
  cursor_->file.reset();
}

void ZippedFile::read(void* into, int64_t count, int64_t offset) {
  if (count == 0) return;
  const std::scoped_lock lock(cursor_->archive->mutex);
  if (!cursor_->file || offset < cursor_->position) cursor_->restart();
  std::array<char, 1 << 14> discarded;
  while (cursor_->position < offset) {
    const int64_t piece = std::min(std::ssize(discarded), offset - cursor_->position);
    cursor_->take(discarded.data(), piece, piece);
  }
  cursor_->take(into, count, count);
  if (cursor_->position == size_) cursor_->take(discarded.data(), 1, 0);
}

}  // namespace mri

#else

namespace mri {

std::vector<fs::path> files_in_zip(const fs::path& archive) {
  throw Error(
      fmt::format("{} is a zip archive, which this build cannot read. Unpack it, or build with "
                  "-DMRI_WITH_ZIP=ON.",
                  archive.string()));
}

struct ZippedFile::Cursor {};
ZippedFile::ZippedFile(const fs::path& archive, const fs::path& /*file*/) { files_in_zip(archive); }
ZippedFile::~ZippedFile() = default;
void ZippedFile::read(void* /*into*/, int64_t /*count*/, int64_t /*offset*/) {}

}  // namespace mri

#endif
