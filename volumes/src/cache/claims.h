#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <unordered_set>

// A job maps its entries anew in every epoch, so it tells a prune which they are: it lists them in a file of its own in
// the cache, which it keeps locked. The system drops that lock however the job ends.

namespace mri {

/// Keeps the entry from being pruned until this process ends. Call it before looking for the entry. In a cache that
/// cannot be written, it does nothing.
void claim_entry(const std::filesystem::path& entry);

class OpenFile;

/// The entries that running jobs use.
class Claims {
 public:
  /// With `hold`, no job can claim another for as long as this lives, and the lists of dead jobs are removed. Then it
  /// throws an Error if the file system cannot promise that.
  Claims(const std::filesystem::path& cache, bool hold);
  ~Claims();
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;

  [[nodiscard]] bool cover(const std::filesystem::path& entry) const { return names_.contains(entry.filename()); }
  [[nodiscard]] int jobs() const { return jobs_; }

 private:
  std::unique_ptr<OpenFile> gate_;
  std::unordered_set<std::string> names_;
  int jobs_ = 0;
};

}  // namespace mri
