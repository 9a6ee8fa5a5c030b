#include "mri/volumes/convert.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "mri/volumes/write.h"
#include "volumes/src/scans/formats.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// Descriptions come from the files, so they may hold anything, such as "../".
std::string safe_name(const StackInfo& stack) {
  constexpr size_t longest = 80;
  std::string name;
  for (const char letter : (stack.series ? fmt::format("{}_", *stack.series) : "") + stack.description) {
    const bool plain = (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
                       (letter >= 'A' && letter <= 'Z') || (letter == '-' && !name.empty());
    if (plain || (!name.empty() && name.back() != '_')) name += plain ? letter : '_';
  }
  name.resize(std::min(name.size(), longest));
  name.erase(name.find_last_not_of('_') + 1);
  return name.empty() ? "stack" : name;
}

// One for each stack of the listing, distinct even where the file system ignores case.
std::vector<std::string> file_stems(const std::vector<StackInfo>& stacks) {
  std::vector<std::string> stems(stacks.size());
  std::ranges::transform(stacks, stems.begin(), safe_name);
  // Adds a suffix to the stacks of one name, if it tells any of them apart.
  const auto tell_apart = [&](std::string_view label, int StackInfo::* field) {
    std::map<std::string, std::set<int>> values;
    for (size_t i = 0; i < stacks.size(); ++i) values[scans::lower_case(stems[i])].insert(stacks[i].*field);
    for (size_t i = 0; i < stacks.size(); ++i) {
      if (values[scans::lower_case(stems[i])].size() > 1) stems[i] += fmt::format(".{}{}", label, stacks[i].*field);
    }
  };
  tell_apart("echo", &StackInfo::echo);
  tell_apart("volume", &StackInfo::volume);
  tell_apart("stack", &StackInfo::number);
  return stems;
}

}  // namespace

void convert_to_nifti(const fs::path& input, const fs::path& folder, const ConvertOptions& options, Log& log,
                      const std::function<void(const fs::path&, const StackInfo&)>& written) {
  const Listing listing = list_stacks(input, thread_count(0));
  const std::vector<std::string> stems = file_stems(listing.stacks);
  std::vector<std::pair<const StackInfo*, fs::path>> jobs;
  for (const StackInfo& stack : listing.stacks) {
    if (!options.selector.matches(stack)) continue;
    const fs::path file = folder / (stems[stack.number - 1] + (options.compress ? ".nii.gz" : ".nii"));
    if (fs::exists(fs::symlink_status(file))) scans::refuse(file, "exists already. Remove it or choose another --out.");
    jobs.emplace_back(&stack, file);
  }
  if (jobs.empty()) {
    // Throws, with the reason and whatever stacks there are.
    std::vector<std::string> notes;
    choose_stack(listing, options.selector, notes);
  }
  for (const std::string& note : listing.notes) log.note(note);

  std::vector<std::string> problems = listing.problems;
  std::set<std::string> said(problems.begin(), problems.end());
  for (const auto& [stack, file] : jobs) {
    Volume volume;
    try {
      volume = read_stack(*stack);
    } catch (const Error& error) {
      if (said.insert(error.what()).second) problems.emplace_back(error.what());
      continue;
    }
    for (const std::string& warning : volume.warnings) {
      if (said.insert(warning).second) log.warn(warning);
    }
    std::error_code failure;
    fs::create_directories(folder, failure);
    if (failure) scans::refuse(folder, fmt::format("cannot be made: {}.", failure.message()));
    // So that every tool finds it where we did, and in millimetres.
    volume.grid.forms.reset();
    write_nifti(file, volume);
    written(file, *stack);
  }
  if (!problems.empty()) throw Error(fmt::to_string(fmt::join(problems, "\n")));
}

}  // namespace mri
