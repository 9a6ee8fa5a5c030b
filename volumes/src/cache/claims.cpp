#include "volumes/src/cache/claims.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <system_error>

#include "mri/base/error.h"

namespace mri {

namespace fs = std::filesystem;

class OpenFile {
 public:
  OpenFile(const fs::path& file, int flags) : descriptor_(open(file.c_str(), flags | O_CLOEXEC, 0666)) {}
  ~OpenFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// As flock(). On failure, errno says why.
  bool lock(int how) const {
    while (descriptor_ >= 0) {
      if (flock(descriptor_, how) == 0) return true;
      if (errno != EINTR) break;
    }
    return false;
  }

 private:
  int descriptor_;
};

namespace {

// Jobs share its lock while they add to their lists, and a prune holds it alone.
constexpr std::string_view gate_name = ".prune-lock";
constexpr std::string_view list_prefix = ".job-";

class ClaimList {
 public:
  explicit ClaimList(const fs::path& cache)
      : file_(cache / fmt::format("{}{}-{:08x}", list_prefix, getpid(), std::random_device{}())),
        gate_(cache / gate_name, O_RDONLY | O_CREAT) {
    gate_.lock(LOCK_SH);
    list_.emplace(file_, O_WRONLY | O_CREAT | O_EXCL | O_APPEND).lock(LOCK_EX);
    gate_.lock(LOCK_UN);
  }
  ~ClaimList() {
    // A child of fork() must leave its parent's list.
    if (getpid() == owner_) unlink(file_.c_str());
  }
  ClaimList(const ClaimList&) = delete;
  ClaimList& operator=(const ClaimList&) = delete;

  void add(const std::string& name) {
    if (list_->descriptor() < 0 || names_.contains(name)) return;
    const std::string line = name + '\n';
    gate_.lock(LOCK_SH);
    const bool written = write(list_->descriptor(), line.data(), line.size()) == std::ssize(line);
    // Over NFS, closing a descriptor is what makes the line visible to other hosts.
    close(dup(list_->descriptor()));
    gate_.lock(LOCK_UN);
    if (written) names_.insert(name);
  }

 private:
  pid_t owner_ = getpid();
  fs::path file_;
  OpenFile gate_;
  std::optional<OpenFile> list_;
  std::unordered_set<std::string> names_;
};

}  // namespace

void claim_entry(const fs::path& entry) {
  static std::mutex mutex;
  static std::map<fs::path, ClaimList> by_cache;
  const std::scoped_lock lock(mutex);
  const fs::path cache = entry.parent_path();
  by_cache.try_emplace(cache, cache).first->second.add(entry.filename());
}

Claims::Claims(const fs::path& cache, bool hold) {
  if (hold) {
    gate_ = std::make_unique<OpenFile>(cache / gate_name, O_RDWR | O_CREAT);
    // Another user's file can be locked without the right to write to it, except over NFS.
    if (gate_->descriptor() < 0 && errno == EACCES)
      gate_ = std::make_unique<OpenFile>(cache / gate_name, O_RDONLY | O_CREAT);
    if (!gate_->lock(LOCK_EX)) {
      throw Error(fmt::format("Cannot lock the cache {} against running jobs, so nothing was removed: {}.",
                              cache.string(), std::generic_category().message(errno)));
    }
  }
  for (const fs::path& file : fs::directory_iterator(cache)) {
    if (!file.filename().native().starts_with(list_prefix)) continue;
    std::error_code ignored;
    if (OpenFile(file, O_RDONLY).lock(LOCK_SH | LOCK_NB)) {
      if (hold) fs::remove(file, ignored);
      continue;
    }
    std::ifstream list(file);
    if (!list && !fs::exists(file, ignored)) continue;
    if (!list && hold)
      throw Error(
          fmt::format("Cannot read {}, which says what another job uses, so nothing was removed.", file.string()));
    ++jobs_;
    for (std::string name; std::getline(list, name);) names_.insert(name);
  }
}

Claims::~Claims() = default;

}  // namespace mri
