#include "volumes/internal/dataset/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "volumes/internal/tables/cells.h"
#include "volumes/src/cache/choose_preparation.h"
#include "volumes/src/cache/fill.h"
#include "volumes/src/cache/masks.h"

namespace mri {
namespace {

void report(Survey& survey, size_t exam, Problem::Kind kind, bool stops, std::string_view predicate) {
  RosterEntry& entry = survey.roster.entries[exam];
  entry.report(kind, predicate);
  if (stops) return;
  survey.doubts.emplace_back(exam, std::move(entry.problems.back()));
  entry.problems.pop_back();
}

// A series called "sagittal" gives that plane to stacks without geometry, and should agree with those that have it.
void apply_plane_names(Survey& survey) {
  const std::vector<std::string> planes{"axial", "coronal", "sagittal"};
  for (size_t series = 0; series < survey.roster.series.size(); ++series) {
    const std::optional<size_t> named = find_name(planes, survey.roster.series[series]);
    if (!named) continue;
    for (std::vector<CacheEntry>& exam : survey.stacks) {
      Plane& plane = exam[series].stack.plane;
      if (plane == Plane::unknown) plane = static_cast<Plane>(*named + 1);
      const std::string& actual = planes.at(static_cast<size_t>(plane) - 1);
      if (actual == planes[*named]) continue;
      exam[series].remarks.warnings.push_back(fmt::format("Series {} holds {} slices.", planes[*named], actual));
    }
  }
}

void find_blanks(Survey& survey, bool fit) {
  for (size_t exam = 0; exam < survey.stacks.size(); ++exam) {
    for (size_t series = 0; series < survey.roster.series.size(); ++series) {
      if (!survey.stacks[exam][series].blank) continue;
      report(survey, exam, Problem::Kind::blank, fit,
             fmt::format("is blank: every voxel that the network would see of {} has the same value.",
                         survey.roster.entries[exam].scans[series].path.string()));
    }
  }
}

void find_duplicates(Survey& survey, bool fit, bool in_folds) {
  const std::vector<RosterEntry>& entries = survey.roster.entries;
  // For each picture, the first exam that shows it in each split.
  std::unordered_map<uint64_t, std::map<Split, size_t>> seen;
  for (size_t exam = 0; exam < entries.size(); ++exam) {
    for (const CacheEntry& stack : survey.stacks[exam]) {
      if (stack.stack.depth == 0 || stack.blank) continue;
      seen[stack.stack.fingerprint].emplace(entries[exam].exam.split, exam);
    }
  }
  for (size_t exam = 0; exam < entries.size(); ++exam) {
    const Split split = entries[exam].exam.split;
    std::optional<size_t> elsewhere;
    std::optional<size_t> earlier;
    bool twice = false;
    for (const CacheEntry& stack : survey.stacks[exam]) {
      if (stack.stack.depth == 0 || stack.blank) continue;
      twice = twice || std::ranges::count(survey.stacks[exam], stack.stack.fingerprint,
                                          [](const CacheEntry& other) { return other.stack.fingerprint; }) > 1;
      for (const auto& [other_split, first] : seen[stack.stack.fingerprint]) {
        if (other_split == split && first != exam) earlier = first;
        if (other_split != split && other_split != Split::unassigned && split != Split::unassigned) elsewhere = first;
      }
    }
    if (elsewhere) {
      const Exam& other = entries[*elsewhere].exam;
      report(survey, exam, Problem::Kind::leak, fit,
             fmt::format("in {} has the same voxels as exam {} in {}. Keep one of the duplicates.", name_of(split),
                         other.id, name_of(other.split)));
    } else if (earlier && in_folds && split != Split::test &&
               entries[*earlier].exam.patient != entries[exam].exam.patient) {
      report(survey, exam, Problem::Kind::leak, fit,
             fmt::format("has the same voxels as exam {} of another patient, which may be in another fold. Keep one.",
                         entries[*earlier].exam.id));
    } else if (earlier) {
      report(survey, exam, Problem::Kind::duplicate, false,
             fmt::format("has the same voxels as exam {}, so it may be a duplicate.", entries[*earlier].exam.id));
    } else if (twice) {
      report(survey, exam, Problem::Kind::duplicate, false, "has the same voxels in two of its series.");
    }
  }
}

std::vector<std::string> gather(const Survey& survey, std::vector<std::string> Remarks::* kind) {
  struct Said {
    std::string_view text;
    size_t first_exam;
    size_t last_exam;
    int others = 0;
  };
  std::vector<Said> said;
  std::unordered_map<std::string_view, size_t> place_of;
  for (size_t exam = 0; exam < survey.stacks.size(); ++exam) {
    for (const CacheEntry& stack : survey.stacks[exam]) {
      for (const std::string& text : stack.remarks.*kind) {
        const auto [place, fresh] = place_of.emplace(text, said.size());
        if (fresh) said.push_back({text, exam, exam});
        if (std::exchange(said[place->second].last_exam, exam) != exam) ++said[place->second].others;
      }
    }
  }
  std::vector<std::string> lines;
  lines.reserve(said.size());
  for (const Said& remark : said) {
    lines.push_back(fmt::format("exam {}{}: {}", survey.roster.entries[remark.first_exam].exam.id,
                                remark.others > 0 ? fmt::format(" and {} more", remark.others) : "", remark.text));
  }
  return lines;
}

// `scans` are ScanPaths or a VolumeSource.
void prepare_stacks(Survey& survey, auto& scans, DatasetRequest request, Log& log) {
  survey.prepare = request.prepare = choose_preparation(survey.roster, scans, request, log);
  survey.stacks = fill_cache(survey.roster, scans, request, log);
}

}  // namespace

Survey survey(Roster roster, const DatasetRequest& request, Log& log, const VolumeSource& source) {
  Survey result{std::move(roster)};
  for (const Problem& doubt : result.roster.doubts) result.doubts.emplace_back(no_exam, doubt);
  for (RosterEntry& entry : result.roster.entries) {
    const bool is_used = request.purpose == Purpose::predict || entry.exam.split != Split::test;
    if (is_used && !request.centres.empty() && !request.centres.contains(entry.exam.id) && entry.problems.empty())
      entry.report(Problem::Kind::table, "has no mask with a class in it, which --crop-to needs.");
  }
  if (source) {
    prepare_stacks(result, source, request, log);
  } else {
    ScanPaths paths = scan_paths_of(result.roster);
    prepare_stacks(result, paths, request, log);
  }
  if (request.data.has_masks()) result.masks = cache_masks(result.roster, result.stacks, request, log);
  apply_plane_names(result);
  find_blanks(result, request.purpose == Purpose::fit);
  find_duplicates(result, request.purpose == Purpose::fit, request.data.folds > 0);
  result.notes = gather(result, &Remarks::notes);
  result.warnings = gather(result, &Remarks::warnings);
  return result;
}

}  // namespace mri
