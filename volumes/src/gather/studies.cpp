#include "volumes/src/gather/studies.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/internal/hash.h"
#include "base/internal/workers.h"
#include "volumes/src/layouts/scan_names.h"

namespace mri {
namespace {

// An anonymiser may give many studies one UID. One series number in several series and folders shows that.
std::map<std::string, Study> split_by_folder(Study study) {
  std::vector<std::filesystem::path> homes;
  std::ranges::transform(study.stacks, std::back_inserter(homes),
                         [](const StackInfo* stack) { return home_of(*stack); });
  const std::filesystem::path folder = common_path(homes);
  std::map<std::string, Study> parts;
  std::map<std::pair<std::optional<int>, std::string>, std::set<std::string>> folders_with;
  for (size_t place = 0; place < homes.size(); ++place) {
    const std::string child = *homes[place].lexically_relative(folder).begin();
    parts[child].stacks.push_back(study.stacks[place]);
    folders_with[{study.stacks[place]->series, study.stacks[place]->description}].insert(child);
  }
  const auto repeated =
      std::ranges::count_if(folders_with, [](const auto& series) { return series.second.size() > 1; });
  if (2 * repeated > std::ssize(folders_with)) return parts;
  return {{"", std::move(study)}};
}

}  // namespace

std::vector<Study> find_studies(const Listing& listing, int threads, Log& log) {
  std::map<std::pair<std::string, std::string>, Study> by_uid;
  for (const StackInfo& stack : listing.stacks) {
    if (is_dicom(stack)) by_uid[{stack.patient, stack.study}].stacks.push_back(&stack);
  }
  std::vector<Study> studies;
  for (auto& [key, whole] : by_uid) {
    for (auto& [folder, study] : split_by_folder(std::move(whole))) {
      // A UID cannot be guessed, while the hash of a record number could be undone by trying them all.
      study.id = fmt::format("e{:012x}", hash_of(key.first + key.second + folder) >> 16U);
      studies.push_back(std::move(study));
    }
  }
  run_jobs(studies.size(), threads, {"Sorting", "studies"}, log,
           [&](size_t place) { studies[place].header = scans::read_study_header(*studies[place].stacks.front()); });
  return studies;
}

}  // namespace mri
