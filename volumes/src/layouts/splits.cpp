#include "volumes/src/layouts/splits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "mri/base/error.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using Groups = std::map<std::string_view, std::vector<RosterEntry*>>;

Groups group_by(Roster& roster, std::string Exam::* field) {
  Groups groups;
  for (RosterEntry& entry : roster.entries) groups[entry.exam.*field].push_back(&entry);
  return groups;
}

Split split_of(const RosterEntry& entry) { return entry.exam.split; }

// Takes every fifth patient of `train`.
int hold_out_a_fifth(Roster& roster) {
  std::vector<Exam*> exams;
  for (const auto& [patient, entries] : group_by(roster, &Exam::patient)) {
    if (std::ranges::any_of(entries, [](const RosterEntry* entry) { return entry->exam.split != Split::train; }))
      continue;
    for (RosterEntry* entry : entries) exams.push_back(&entry->exam);
  }
  const std::vector<std::vector<Exam*>> line = line_up_patients(exams, Strata(exams, roster.labels, roster.outcomes));
  int held_out = 0;
  // From the second, so that a class with one patient stays in training.
  for (size_t place = 1; place < line.size(); place += 5) {
    for (Exam* exam : line[place]) {
      exam->split = Split::valid;
      ++held_out;
    }
  }
  return held_out;
}

void check_patients(Roster& roster) {
  for (const auto& [patient, entries] : group_by(roster, &Exam::patient)) {
    std::map<Split, const RosterEntry*> first_in;
    for (const RosterEntry* entry : entries) first_in.emplace(entry->exam.split, entry);
    first_in.erase(Split::unassigned);
    if (first_in.size() < 2 || patient.empty()) continue;
    for (RosterEntry* entry : entries) {
      if (entry->exam.split == Split::unassigned) continue;
      const auto& [split, other] =
          first_in.begin()->first == entry->exam.split ? *first_in.rbegin() : *first_in.begin();
      entry->report(Problem::Kind::leak,
                    fmt::format("is in {}, and its patient {} is also in {} ({}). Keep each patient in one split.",
                                name_of(entry->exam.split), shown(patient), name_of(split), other->where));
    }
  }
}

}  // namespace

std::vector<int> exams_in(const Manifest& manifest, Split split) {
  std::vector<int> exams;
  for (int exam = 0; exam < std::ssize(manifest.exams); ++exam) {
    if (manifest.exams[exam].split == split) exams.push_back(exam);
  }
  return exams;
}

void check_ids(Roster& roster) {
  for (const auto& [id, entries] : group_by(roster, &Exam::id)) {
    for (RosterEntry* entry : entries) {
      if (id.empty()) {
        entry->report(Problem::Kind::table, "has no id. Give it one, or delete the row.");
      } else if (!is_utf8(id) || !is_utf8(entry->exam.patient)) {
        entry->report(Problem::Kind::table, "has an id or patient that is not UTF-8. Save the table as CSV UTF-8.");
      } else if (entries.size() > 1) {
        const RosterEntry* other = entries[entry == entries[0] ? 1 : 0];
        entry->report(Problem::Kind::table,
                      fmt::format("has the same id as {}. Give each exam its own.", other->where));
      }
    }
  }
}

void settle_splits(Roster& roster, const DatasetRequest& request, Log& log) {
  const bool fit = request.purpose == Purpose::fit;
  const auto count = [&](Split split) { return std::ranges::count(roster.entries, split, split_of); };
  if (fit || !request.splits.empty()) {
    const bool no_splits = count(Split::unassigned) == std::ssize(roster.entries);
    for (RosterEntry& entry : roster.entries) {
      // Every exam of a fold is trained on, by the other folds' models.
      if (no_splits || (request.data.folds > 0 && entry.exam.split == Split::valid)) entry.exam.split = Split::train;
      if (fit && entry.exam.split == Split::unassigned && entry.problems.empty()) {
        entry.report(Problem::Kind::table, "has no split. Use train, valid or test.");
      }
    }
    const bool needs_valid = count(Split::valid) == 0 && request.data.folds == 0;
    if (const int held_out = needs_valid ? hold_out_a_fifth(roster) : 0; held_out > 0) {
      log.note(
          fmt::format("The data has no {}, so a fifth of the patients ({} of {} exams) is held out as valid, "
                      "stratified by label. The same table and labels always give this split.",
                      no_splits ? "split column" : "valid split", held_out, held_out + count(Split::train)));
    }
  }
  if (fit) check_patients(roster);
}

void keep_splits(Roster& roster, const std::vector<Split>& wanted) {
  if (wanted.empty()) return;
  std::map<std::string_view, int> present;
  for (const RosterEntry& entry : roster.entries) ++present[name_of(entry.exam.split)];
  roster.in_other_splits = std::erase_if(roster.entries, [&](const RosterEntry& entry) {
    // A row whose split could not be read may well belong to a wanted one.
    const bool unreadable = entry.exam.split == Split::unassigned && !entry.problems.empty();
    return !unreadable && std::ranges::count(wanted, entry.exam.split) == 0;
  });
  if (roster.entries.empty()) {
    throw Error(
        fmt::format("No exam is in {}. The data has: {}.",
                    fmt::join(wanted | std::views::transform([](Split split) { return name_of(split); }), " or "),
                    fmt::join(std::views::keys(present), ", ")));
  }
}

}  // namespace mri
