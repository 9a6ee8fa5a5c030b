#include "volumes/src/layouts/scan_identity.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/internal/workers.h"
#include "base/internal/zip.h"
#include "mri/base/error.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/walk.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

bool may_be_dicom(const fs::path& file) {
  constexpr std::array others{".nii", ".npy", ".npz", ".nrrd", ".nhdr", ".mha",  ".mhd",
                              ".hdr", ".img", ".raw", ".json", ".bval", ".bvec", ".txt"};
  const fs::path name = scans::lower_case(file.extension()) == ".gz" ? file.stem() : file;
  return std::ranges::count(others, scans::lower_case(name.extension())) == 0;
}

// Of the first that holds an image.
template <class Files>
std::optional<ScanIdentity> first_identity(Files files) {
  constexpr int most_tried = 8;
  for (const fs::path& file : files | std::views::take(most_tried)) {
    const Listing listing = list_stacks(file);
    if (!listing.stacks.empty()) return identity_of(listing.stacks.front());
  }
  return std::nullopt;
}

// Of the exams that share one path.
void identify_exams(const fs::path& path, const std::vector<size_t>& exams, const Roster& roster,
                    std::vector<ScanIdentity>& identities) {
  std::vector<std::string> ignored;
  const bool is_archive = scans::lower_case(path.extension()) == ".zip" && is_regular_file(path);
  std::vector<fs::path> files = is_archive ? files_in_zip(path) : scans::files_under(path, ignored);
  std::erase_if(files, [](const fs::path& file) { return !may_be_dicom(file); });
  if (files.empty()) return;
  // Two headers spare reading them all in each run, where the cache already holds the voxels.
  if (exams.size() == 1) {
    const std::optional<ScanIdentity> first = first_identity(std::views::all(files));
    const std::optional<ScanIdentity> last = files.size() == 1 ? first : first_identity(std::views::reverse(files));
    if (first && last && first->patient == last->patient) {
      identities[exams[0]] = {first->patient, first->study == last->study ? first->study : "", first->series};
      return;
    }
  }
  const Listing listing = list_stacks(path);
  for (const size_t exam : exams) {
    try {
      identities[exam] = identity_of(choose_stack(listing, first_scan_of(roster.entries[exam])->selector, ignored));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): filling the cache reports it
    }
  }
}

}  // namespace

ScanIdentity identity_of(const StackInfo& stack) {
  return {stack.patient, stack.study,
          fmt::format("{} {} {} {}", stack.series.value_or(0), stack.echo, stack.volume, stack.description)};
}

const ScanRef* first_scan_of(const RosterEntry& entry) {
  const auto found = std::ranges::find(entry.scans, false, [](const ScanRef& scan) { return scan.path.empty(); });
  return found == entry.scans.end() ? nullptr : &*found;
}

std::vector<ScanIdentity> read_identities(const Roster& roster, int threads, Log& log) {
  std::map<std::string, std::vector<size_t>> by_path;
  for (size_t exam = 0; exam < roster.entries.size(); ++exam) {
    const ScanRef* first = first_scan_of(roster.entries[exam]);
    if (first != nullptr && may_be_dicom(first->path)) by_path[first->path.native()].push_back(exam);
  }
  const std::vector<std::pair<std::string, std::vector<size_t>>> jobs(by_path.begin(), by_path.end());
  std::vector<ScanIdentity> identities(roster.entries.size());
  if (jobs.empty()) return identities;
  run_jobs(jobs.size(), threads, {"Finding patients", "scans"}, log, [&](size_t job) {
    try {
      identify_exams(jobs[job].first, jobs[job].second, roster, identities);
    } catch (const Error&) {                 // NOLINT(bugprone-empty-catch): filling the cache reports it
    } catch (const fs::filesystem_error&) {  // NOLINT(bugprone-empty-catch): likewise
    }
  });
  return identities;
}

}  // namespace mri
