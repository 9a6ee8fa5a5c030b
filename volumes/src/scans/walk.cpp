#include "volumes/src/scans/walk.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/internal/zip.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans {
namespace {

namespace fs = std::filesystem;

void walk(const fs::path& folder, std::set<fs::path>& entered, std::vector<fs::path>& files,
          std::vector<std::string>& problems) {
  std::error_code failure;
  // Links may form a loop.
  if (!entered.insert(fs::canonical(folder, failure)).second && !failure) return;
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator next(folder, failure), end; !failure && next != end; next.increment(failure)) {
    if (!next->path().filename().native().starts_with('.')) entries.push_back(*next);
  }
  if (failure) problems.push_back(fmt::format("{} cannot be read: {}.", folder.string(), failure.message()));
  std::ranges::sort(entries, {}, [](const fs::directory_entry& entry) -> auto& { return entry.path().native(); });
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(failure)) {
      walk(entry.path(), entered, files, problems);
    } else if (!entry.is_other(failure)) {
      files.push_back(entry.path());
    }
  }
}

std::vector<fs::path> files_within(const fs::path& archive, const fs::path& path) {
  const fs::path folder = (archive / path.lexically_relative(archive).lexically_normal() / "").parent_path();
  std::vector<fs::path> files = files_in_zip(archive);
  if (folder.filename() == ".") return files;
  std::erase_if(files, [&](const fs::path& file) { return std::ranges::mismatch(folder, file).in1 != folder.end(); });
  if (files.empty()) refuse(path, "is not in its archive. Check the path.");
  return files;
}

}  // namespace

std::vector<fs::path> files_under(const fs::path& path, std::vector<std::string>& problems) {
  std::error_code failure;
  const fs::file_status status = fs::status(path, failure);
  if (status.type() == fs::file_type::not_found) {
    if (const std::optional<fs::path> archive = zip_around(path)) return files_within(*archive, path);
    refuse(path, "does not exist. Check the path.");
  }
  if (failure) refuse(path, fmt::format("cannot be read: {}.", failure.message()));
  if (!fs::is_directory(status)) return {path};
  std::set<fs::path> entered;
  std::vector<fs::path> files;
  walk(path, entered, files, problems);
  return files;
}

}  // namespace mri::scans
