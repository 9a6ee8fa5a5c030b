#include "volumes/src/inspect/bare_scans.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/internal/files.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/csv.h"
#include "volumes/src/layouts/find_patients.h"
#include "volumes/src/layouts/scan_names.h"
#include "volumes/src/layouts/selection.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// A path at which stacks were found.
struct Home {
  fs::path path;
  std::vector<const StackInfo*> own = {};
  size_t below = 0;  // stacks whose home lies inside this one
  std::vector<Selector> selectors = {};
};

std::vector<Home> homes_of(const Listing& listing) {
  std::map<fs::path, Home> by_path;
  for (const StackInfo& stack : listing.stacks) {
    const fs::path path = home_of(stack);
    by_path.try_emplace(path, path).first->second.own.push_back(&stack);
  }
  for (const auto& [path, home] : by_path) {
    for (fs::path above = path; above.has_relative_path();) {
      above = above.parent_path();
      if (const auto outer = by_path.find(above); outer != by_path.end()) outer->second.below += home.own.size();
    }
  }
  std::vector<Home> homes;
  homes.reserve(by_path.size());
  for (auto& [path, home] : by_path) homes.push_back(std::move(home));
  return homes;
}

// A selector holds for one listing, so a home with several stacks is listed again on its own.
void find_selectors(Home& home) {
  home.selectors.resize(home.own.size());
  if (home.own.size() + home.below == 1) return;
  const Listing listing = list_stacks(home.path);
  // Both listings give the stacks that start in one file in the same order.
  std::multimap<fs::path, const StackInfo*> waiting;
  for (const StackInfo& stack : listing.stacks) waiting.emplace(stack.files.at(0), &stack);
  for (size_t index = 0; index < home.own.size(); ++index) {
    const auto [first, end] = waiting.equal_range(home.own[index]->files.at(0));
    if (first == end) continue;
    home.selectors[index] = selector_for(listing, *first->second);
    waiting.erase(first);
  }
}

}  // namespace

BareScans find_bare_scans(const fs::path& root, const DatasetRequest& request, Log& log) {
  const Listing listing = list_stacks(root, thread_count(request.threads));
  std::vector<Home> homes = homes_of(listing);
  run_jobs(homes.size(), request.threads, {"Telling stacks apart", "folders"}, log,
           [&](size_t index) { find_selectors(homes[index]); });

  BareScans scans{{{std::string(lone_series)}}, {}, listing.problems, listing.notes};
  const Selection selection(request.data.select);
  selection.check_against(scans.roster.series);
  const Selector wanted = selection.of(lone_series);
  int localisers = 0;
  std::vector<fs::path> paths;
  std::vector<ScanIdentity> identities;
  for (const Home& home : homes) {
    for (size_t index = 0; index < home.own.size(); ++index) {
      const StackInfo& stack = *home.own[index];
      localisers += stack.localiser ? 1 : 0;
      if (stack.localiser || !wanted.matches(stack)) continue;
      scans.roster.entries.push_back({{"", "", Split::unassigned, {}}, "", {{home.path, home.selectors[index]}}});
      paths.push_back(home.path);
      identities.push_back(identity_of(stack));
      scans.descriptions.push_back(describe(stack));
    }
  }
  const std::vector<std::string> ids = ids_from_paths(paths);
  for (size_t index = 0; index < ids.size(); ++index) scans.roster.entries[index].exam.id = ids[index];
  const std::vector<std::string> patients = find_patients(scans.roster, identities, false);
  for (size_t index = 0; index < ids.size(); ++index) scans.roster.entries[index].exam.patient = patients[index];
  if (localisers > 0) scans.notes.push_back(fmt::format("Localisers left out: {}.", localisers));
  if (scans.roster.entries.empty() && scans.problems.empty()) {
    throw Error(fmt::format("{} holds no table and no stack{}.{}{}", root.string(),
                            listing.stacks.empty() ? "" : " other than localisers and those that --select rules out",
                            scans.notes.empty() ? "" : " ", fmt::join(scans.notes, " ")));
  }
  return scans;
}

void write_manifest_to_fill_in(const fs::path& file, const BareScans& scans) {
  if (exists(file)) throw Error(fmt::format("{} already exists. Name a new file for the manifest.", file.string()));
  const fs::path folder = weakly_canonical(absolute(file).parent_path());
  std::string text = "id,path,select,patient,description,split,label\n";
  for (size_t exam = 0; exam < scans.descriptions.size(); ++exam) {
    const RosterEntry& entry = scans.roster.entries[exam];
    // The scan itself may be a link into a store, and keeps its own name.
    const fs::path scan = absolute(entry.scans[0].path);
    const fs::path path =
        (weakly_canonical(scan.parent_path()) / scan.filename()).lexically_normal().lexically_relative(folder);
    text += fmt::format("{},{},{},{},{},,\n", csv_cell(entry.exam.id), csv_cell(path.string()),
                        csv_cell(entry.scans[0].selector.text()), csv_cell(entry.exam.patient),
                        csv_cell(scans.descriptions[exam]));
  }
  write_file(file, {text});
}

}  // namespace mri
