#include "mri/volumes/dataset.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "mri/volumes/error.h"
#include "volumes/src/survey.h"

namespace mri {
namespace {

// A remark on each of a thousand exams would bury everything else.
void tell(const std::vector<std::string>& lines, size_t most, Log& log, void (Log::*say)(std::string_view)) {
  for (const std::string& line : lines | std::views::take(most)) (log.*say)(line);
  if (lines.size() > most)
    (log.*say)(fmt::format("{} more like these. `mri-train inspect` lists them all.", lines.size() - most));
}

std::string joined(const std::vector<Problem>& problems, std::string_view separator) {
  return fmt::to_string(fmt::join(problems | std::views::transform(&Problem::text), separator));
}

void require_labels(const Roster& roster, const std::filesystem::path& data) {
  if (roster.labels.empty()) {
    throw Error(
        fmt::format("{} has no label to learn. Give it a column of 0 and 1, or name a column with --task and its "
                    "values with --positive and --negative.",
                    data.string()));
  }
  for (size_t label = 0; label < roster.labels.size(); ++label) {
    const auto is_empty = [&](const RosterEntry& entry) {
      return std::isnan(entry.exam.labels[label]) && entry.problems.empty();
    };
    if (std::ranges::all_of(roster.entries, is_empty)) {
      throw Error(fmt::format("{} gives label \"{}\" for no exam. Fill it in, or choose others with --task.",
                              data.string(), roster.labels[label]));
    }
  }
}

void refuse_bad_exams(const Roster& roster, bool skip_bad) {
  std::string list;
  size_t bad = 0;
  for (const RosterEntry& entry : roster.entries) {
    if (entry.problems.empty()) continue;
    ++bad;
    list += fmt::format("\n  {}", joined(entry.problems, "\n  "));
  }
  const bool none_left = bad == roster.entries.size();
  if (bad == 0 || (skip_bad && !none_left)) return;
  throw Error(fmt::format("{} of {} exams {} a problem:{}{}", bad, roster.entries.size(), bad == 1 ? "has" : "have",
                          list, none_left ? "" : "\nMend these, or go on without them with --skip-bad."));
}

}  // namespace

Dataset open_dataset(const std::filesystem::path& data, const DatasetRequest& request, Log& log) {
  Roster roster = read_roster(data, request, log);
  if (request.purpose == Purpose::fit) require_labels(roster, data);
  Survey found = survey(std::move(roster), request, log);
  tell(found.notes, 3, log, &Log::note);
  tell(found.warnings, 20, log, &Log::warn);
  std::vector<std::string> doubts;
  std::ranges::transform(std::views::values(found.doubts), std::back_inserter(doubts), &Problem::text);
  tell(doubts, 20, log, &Log::warn);
  refuse_bad_exams(found.roster, request.data.skip_bad);

  Dataset dataset{{found.roster.series, found.roster.labels, {}}, {}, {}};
  for (size_t exam = 0; exam < found.stacks.size(); ++exam) {
    RosterEntry& entry = found.roster.entries[exam];
    if (!entry.problems.empty()) {
      dataset.skipped.push_back({entry.exam.id, joined(entry.problems, " ")});
      log.warn(fmt::format("Skipped: {}", dataset.skipped.back().reason));
      continue;
    }
    dataset.manifest.exams.push_back(std::move(entry.exam));
    std::vector<CachedStack>& stacks = dataset.stacks.emplace_back();
    for (CacheEntry& cached : found.stacks[exam]) stacks.push_back(std::move(cached.stack));
  }
  return dataset;
}

}  // namespace mri
