#include "volumes/src/layouts/scan_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/src/layouts/find_patients.h"
#include "volumes/src/layouts/labels.h"
#include "volumes/src/layouts/scan_covariates.h"
#include "volumes/src/layouts/scan_names.h"
#include "volumes/src/layouts/selection.h"
#include "volumes/src/scans/selector.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

struct FoundExam {
  fs::path path;
  std::vector<const StackInfo*> stacks;
};

fs::path path_of(const std::vector<const StackInfo*>& stacks) {
  std::vector<fs::path> homes(stacks.size());
  std::ranges::transform(stacks, homes.begin(), [](const StackInfo* stack) { return home_of(*stack); });
  return common_path(homes);
}

// An anonymiser may give everyone the same study. The same series in several of its folders shows that.
void add_study(const std::vector<const StackInfo*>& stacks, std::vector<FoundExam>& exams) {
  const fs::path folder = path_of(stacks);
  std::map<fs::path, std::vector<const StackInfo*>> by_child;
  std::map<std::string, std::set<fs::path>> children_with;
  for (const StackInfo* stack : stacks) {
    const fs::path below = home_of(*stack).lexically_relative(folder);
    const fs::path child = below.empty() ? below : *below.begin();
    by_child[child].push_back(stack);
    children_with[fmt::format("{} {}", stack->description, stack->contrast)].insert(child);
  }
  if (std::ranges::any_of(children_with, [](const auto& named) { return named.second.size() < 2; })) {
    exams.push_back({folder, stacks});
    return;
  }
  for (const auto& [child, own] : by_child) exams.push_back({path_of(own), own});
}

std::vector<FoundExam> find_exams(const Listing& listing, const std::vector<Selector>& selectors) {
  std::map<std::pair<std::string, std::string>, std::vector<const StackInfo*>> studies;
  std::map<fs::path, std::vector<const StackInfo*>> others;
  for (const StackInfo& stack : listing.stacks) {
    const auto takes_it = [&](const Selector& selector) { return selector.matches(stack); };
    if (stack.localiser) continue;
    if (is_dicom(stack)) {
      studies[{stack.patient, stack.study}].push_back(&stack);
    } else if (std::ranges::any_of(selectors, takes_it)) {
      others[selectors.size() > 1 ? home_of(stack).parent_path() : home_of(stack)].push_back(&stack);
    }
  }
  std::vector<FoundExam> exams;
  for (const auto& [study, stacks] : studies) add_study(stacks, exams);
  for (const auto& [path, stacks] : others) exams.push_back({path, stacks});
  std::ranges::stable_sort(exams, {}, &FoundExam::path);
  return exams;
}

// Where a path holds other exams too, only its place in that path's listing names a stack.
void pin_stacks(const FoundExam& exam, const Listing& whole, RosterEntry& entry) {
  std::set<fs::path> files;
  for (const StackInfo* stack : exam.stacks) files.insert(stack->files.front());
  Listing own{exam.path, {}, {}, {}};
  std::ranges::copy_if(whole.stacks, std::back_inserter(own.stacks),
                       [&](const StackInfo& stack) { return files.contains(stack.files.front()); });
  try {
    std::vector<std::string> notes;
    const auto is_lacked = [&](const ScanRef& scan) { return scans::lacks_series(own, scan.selector); };
    const bool has_any = !std::ranges::all_of(entry.scans, is_lacked);
    for (ScanRef& scan : entry.scans) {
      if (has_any && is_lacked(scan)) {
        scan.path.clear();
      } else {
        scan.selector = {.description = {},
                         .type = {},
                         .plane = {},
                         .series = {},
                         .echo = {},
                         .volume = {},
                         .stack = choose_stack(own, scan.selector, notes).number};
      }
    }
  } catch (const Error& error) {
    entry.report(Problem::Kind::scan, fmt::format("cannot be read. {}", error.what()));
  }
}

bool holds_another(const std::vector<FoundExam>& exams, size_t index) {
  const fs::path& path = exams[index].path;
  // They are sorted, so what lies within a path follows it.
  return (index > 0 && exams[index - 1].path == path) ||
         (index + 1 < exams.size() && common_path({path, exams[index + 1].path}) == path);
}

}  // namespace

std::optional<Roster> read_scan_folder(const fs::path& root, const DatasetRequest& request, Log& log) {
  Roster roster{.series = request.data.series, .targets = declared_targets(request.data)};
  roster.labels = labels_of(roster.targets);
  if (roster.series.empty()) roster.series = {std::string(lone_series)};
  const Selection selection(request.data.select);
  selection.check_against(roster.series);
  std::vector<Selector> selectors;
  for (const std::string& series : roster.series) {
    if (roster.series.size() > 1 && !selection.names(series)) return std::nullopt;
    selectors.push_back(selection.of(series));
  }
  const Listing listing = list_stacks(root, thread_count(request.threads));
  const auto has_several = [&](const Selector& selector) {
    return std::ranges::count_if(
               listing.stacks, [&](const StackInfo& stack) { return !stack.localiser && selector.matches(stack); }) > 1;
  };
  const std::vector<FoundExam> exams = find_exams(listing, selectors);
  if (exams.size() < 2 || std::ranges::none_of(selectors, has_several)) return std::nullopt;

  std::vector<fs::path> paths(exams.size());
  std::ranges::transform(exams, paths.begin(), &FoundExam::path);
  const std::vector<std::string> ids = ids_from_paths(paths);
  const auto add_entry = [&](const std::string& id) -> RosterEntry& {
    const Exam exam{id, "", Split::unassigned, std::vector<float>(roster.labels.size(), NAN)};
    return roster.entries.emplace_back(exam, "", std::vector<ScanRef>(selectors.size()));
  };
  Listing shared;
  for (size_t index = 0; index < exams.size(); ++index) {
    RosterEntry& entry = add_entry(ids[index]);
    for (size_t series = 0; series < selectors.size(); ++series)
      entry.scans[series] = {paths[index], selectors[series]};
    if (!holds_another(exams, index)) continue;
    if (shared.path != paths[index]) shared = list_stacks(paths[index], thread_count(request.threads));
    pin_stacks(exams[index], shared, entry);
    if (!entry.problems.empty()) entry.scans.assign(selectors.size(), {});
  }
  // A file too damaged to give a stack must not just be missing from the results.
  int unreadable = 0;
  for (const std::string& problem : listing.problems) {
    if (std::ranges::count(listing.stacks, problem, &StackInfo::problem) > 0) continue;
    add_entry(fmt::format("unreadable-{}", ++unreadable)).report(Problem::Kind::scan, "cannot be read. " + problem);
  }
  for (const std::string& note : listing.notes) log.note(note);
  log.note(
      fmt::format("{} holds {} exams, which are named after their files or folders.", root.string(), exams.size()));
  take_covariates_of_scans(roster, request.data);
  settle_patients(roster, request, log);
  settle(roster, request, log);
  return roster;
}

}  // namespace mri
