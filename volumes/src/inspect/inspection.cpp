#include "volumes/internal/inspect/inspection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "mri/base/config.h"
#include "mri/base/error.h"
#include "volumes/internal/inspect/shortcuts.h"
#include "volumes/internal/leaks/seen_scans.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/inspect/alignment.h"
#include "volumes/src/inspect/bare_scans.h"
#include "volumes/src/inspect/contact_sheet.h"
#include "volumes/src/inspect/mask_counts.h"
#include "volumes/src/layouts/layouts.h"

namespace mri {
namespace {

SeriesSummary summarise_series(const Survey& survey, size_t series) {
  constexpr std::array planes{"unknown", "axial", "coronal", "sagittal"};
  SeriesSummary summary;
  for (size_t exam = 0; exam < survey.stacks.size(); ++exam) {
    summary.absent += survey.roster.entries[exam].scans[series].path.empty() ? 1 : 0;
    const CacheEntry& entry = survey.stacks[exam][series];
    if (entry.stack.depth == 0) continue;
    const Provenance& from = entry.provenance;
    ++summary.stacks;
    ++summary.depths[entry.stack.depth];
    ++summary.sizes[fmt::format("{} x {}", from.shape[0], from.shape[1])];
    ++summary.spacings[from.source.has_spacing ? fmt::format("{:.3g} mm", fmt::join(from.spacing, " x ")) : "unknown"];
    ++summary.planes[planes.at(static_cast<size_t>(entry.stack.plane))];
    ++summary.scanners[entry.remarks.scanner.empty() ? "unknown" : entry.remarks.scanner];
  }
  return summary;
}

std::map<Split, SplitSummary> summarise_splits(const Roster& roster) {
  std::map<Split, SplitSummary> splits;
  std::set<std::pair<Split, std::string_view>> patients;
  for (const RosterEntry& entry : roster.entries) {
    SplitSummary& summary = splits[entry.exam.split];
    ++summary.exams;
    summary.patients += patients.emplace(entry.exam.split, entry.exam.patient).second ? 1 : 0;
    summary.labels.resize(roster.labels.size());
    for (size_t label = 0; label < roster.labels.size(); ++label) {
      const float value = entry.exam.labels[label];
      LabelCounts& counts = summary.labels[label];
      ++(is_positive(value) ? counts.positive : is_negative(value) ? counts.negative : counts.unknown);
    }
  }
  return splits;
}

void add_findings(Inspection& inspection, const std::vector<OutcomeReader>& outcomes) {
  const Survey& survey = inspection.survey;
  std::vector<Finding>& findings = inspection.findings;
  for (const RosterEntry& entry : survey.roster.entries) {
    for (const Problem& problem : entry.problems) findings.push_back({problem, entry.exam.id, true});
  }
  for (const auto& [exam, doubt] : survey.doubts)
    findings.push_back({doubt, exam == no_exam ? "" : survey.roster.entries[exam].exam.id});
  for (const auto& [split, summary] : inspection.splits) {
    for (size_t label = 0; label < summary.labels.size() && (split == Split::train || split == Split::valid); ++label) {
      const LabelCounts& counts = summary.labels[label];
      if (counts.positive > 0 && counts.negative > 0) continue;
      const char* lacked = counts.positive > 0   ? "has no negative exam"
                           : counts.negative > 0 ? "has no positive exam"
                                                 : "is known for no exam";
      findings.push_back({{Problem::Kind::label, fmt::format("Label {} {} in {}.", shown(survey.roster.labels[label]),
                                                             lacked, name_of(split))}});
    }
  }
  for (const auto& [exam, text] : find_misaligned_series(survey))
    findings.push_back({{Problem::Kind::scan, text}, survey.roster.entries[exam].exam.id});
  for (const Shortcut& shortcut : find_shortcuts(survey, outcomes))
    findings.push_back({{Problem::Kind::shortcut, describe_shortcut(shortcut, survey.roster.series.size())}});
}

void survey_bare_scans(Inspection& inspection, const std::filesystem::path& data, const DatasetRequest& request,
                       const std::filesystem::path& manifest, Log& log) {
  BareScans scans = find_bare_scans(data, request, log);
  if (!manifest.empty()) {
    write_manifest_to_fill_in(manifest, scans);
    log.note(fmt::format("Wrote {}. Fill in its column \"label\", and delete the rows that you do not want.",
                         manifest.string()));
  }
  inspection.survey = survey(std::move(scans.roster), request, log);
  inspection.survey.notes.insert(inspection.survey.notes.begin(), scans.notes.begin(), scans.notes.end());
  inspection.descriptions = std::move(scans.descriptions);
  for (std::string& problem : scans.problems)
    inspection.findings.push_back({{Problem::Kind::scan, std::move(problem)}});
}

}  // namespace

std::vector<std::vector<CachedStack>> Inspection::training_stacks() const {
  std::vector<std::vector<CachedStack>> exams;
  for (size_t exam = 0; exam < survey.stacks.size(); ++exam) {
    const RosterEntry& entry = survey.roster.entries[exam];
    if (!entry.problems.empty() || entry.exam.split == Split::valid || entry.exam.split == Split::test) continue;
    exams.emplace_back();
    for (const CacheEntry& cached : survey.stacks[exam]) exams.back().push_back(cached.stack);
  }
  return exams;
}

Inspection inspect(const std::filesystem::path& data, const DatasetRequest& request, const InspectOutputs& outputs,
                   Log& log) {
  Inspection inspection;
  if (!is_data_set(data) || (!outputs.manifest.empty() && is_bids_layout(data))) {
    survey_bare_scans(inspection, data, request, outputs.manifest, log);
  } else if (outputs.manifest.empty()) {
    inspection.survey = survey(read_roster(data, request, log), request, log);
  } else {
    throw Error(fmt::format("--manifest is for a folder of bare scans, and {} is a data set already.", data.string()));
  }
  for (size_t series = 0; series < inspection.survey.roster.series.size(); ++series) {
    inspection.series.push_back(summarise_series(inspection.survey, series));
  }
  inspection.splits = summarise_splits(inspection.survey.roster);
  add_findings(inspection, request.outcomes);
  inspection.counted = inspection.survey.roster.labels;
  if (request.data.has_masks()) count_mask_classes(inspection, request.data);
  if (!outputs.contact_sheet.empty()) {
    const std::vector<std::string> rows = write_contact_sheet(outputs.contact_sheet, inspection.survey);
    log.note(
        fmt::format("Wrote {}. Its rows, from the top: {}.", outputs.contact_sheet.string(), fmt::join(rows, ", ")));
  }
  return inspection;
}

void inspect_weights(Inspection& inspection, const std::filesystem::path& data, const DatasetRequest& request,
                     const std::string& weights, bool in_folds, Log& log) {
  if (!names_a_file(weights)) return;
  if (!std::filesystem::is_regular_file(weights)) throw Error(fmt::format("--weights {} is not a file.", weights));
  if (!is_data_set(data)) throw Error("--weights is for a data set with splits, and not for bare scans.");
  const std::optional<ScanHistory> history = history_of_weights(weights);
  if (!history) inspection.findings.push_back({{Problem::Kind::leak, std::string(no_history_warning)}});
  std::vector<Exam> exams;
  for (const RosterEntry& entry : inspection.survey.roster.entries) {
    if (entry.problems.empty()) exams.push_back(entry.exam);
  }
  if (!history || exams.empty()) return;
  const auto seen = find_seen_exams(inherited(*history), std::bind_front(open_dataset, data), request, nullptr, log);
  for (std::string& leak : describe_leaks(seen, exams, in_folds))
    inspection.findings.push_back({{Problem::Kind::leak, std::move(leak)}});
}

std::string_view name_of(Problem::Kind kind) {
  constexpr std::array names{"table", "scan", "blank", "leak", "duplicate", "label", "shortcut"};
  return names.at(static_cast<size_t>(kind));
}

}  // namespace mri
