#include "mri/volumes/dataset.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "mri/base/error.h"
#include "volumes/internal/dataset/survey.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/cache/masks.h"
#include "volumes/src/dataset/slice_labels.h"
#include "volumes/src/layouts/labels.h"
#include "volumes/src/layouts/outcomes.h"
#include "volumes/src/layouts/scan_folder.h"
#include "volumes/src/layouts/skipping.h"
#include "volumes/src/scans/selector.h"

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
  if (roster.labels.empty() && roster.outcomes.empty()) {
    throw Error(
        fmt::format("{} has no label to learn. Give it a column of 0 and 1, or name a column with --task and its "
                    "values with --positive and --negative. --regress, --ordinal and --survival name other outcomes.",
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

void refuse_bad_exams(const Roster& roster, const DatasetRequest& request) {
  std::string list;
  size_t bad = 0;
  for (const RosterEntry& entry : roster.entries) {
    if (entry.problems.empty()) continue;
    ++bad;
    list += fmt::format("\n  {}", joined(entry.problems, "\n  "));
  }
  const bool none_left = bad == roster.entries.size();
  const std::string loss = bad > 0 ? why_not_skip(roster, request) : "";
  if (bad == 0 || (request.data.skip_bad && !none_left && loss.empty())) return;
  const std::string remedy = loss.empty() ? "Mend these, or go on without them with --skip-bad." : loss;
  throw Error(fmt::format("{} of {} exams {} a problem:{}{}", bad, roster.entries.size(), bad == 1 ? "has" : "have",
                          list, none_left ? "" : "\n" + remedy));
}

// Unless some series has none, or several, as when two tables of `gather` were put together.
std::vector<std::string> rules_of(const Roster& roster) {
  std::vector<std::string> words;
  for (size_t series = 0; series < roster.series.size(); ++series) {
    std::set<std::string> rules;
    for (const RosterEntry& entry : roster.entries) rules.insert(entry.scans[series].selector.rule);
    rules.erase("");
    if (rules.size() != 1) return {};
    std::ranges::copy(scans::split(roster.series[series] + ':' + *rules.begin(), ','), std::back_inserter(words));
  }
  return words;
}

Dataset accept(Survey found, const DatasetRequest& request, Log& log) {
  tell(found.notes, 3, log, &Log::note);
  tell(found.warnings, 20, log, &Log::warn);
  std::vector<std::string> doubts;
  std::ranges::transform(std::views::values(found.doubts), std::back_inserter(doubts), &Problem::text);
  tell(doubts, 20, log, &Log::warn);
  refuse_bad_exams(found.roster, request);

  Dataset dataset{{found.roster.series,
                   found.roster.labels,
                   {},
                   found.roster.targets,
                   found.roster.groups,
                   found.roster.outcomes,
                   found.roster.covariates},
                  {},
                  {}};
  for (size_t exam = 0; exam < found.stacks.size(); ++exam) {
    RosterEntry& entry = found.roster.entries[exam];
    if (!entry.problems.empty()) {
      dataset.skipped.push_back({entry.exam.id, joined(entry.problems, " ")});
      log.warn(fmt::format("Skipped: {}", dataset.skipped.back().reason));
      continue;
    }
    dataset.manifest.exams.push_back(std::move(entry.exam));
    dataset.scans.push_back(entry.scans);
    for (const auto& [column, cell] : entry.cells) dataset.cells[column].push_back(cell);
    std::vector<CachedStack>& stacks = dataset.stacks.emplace_back();
    for (CacheEntry& cached : found.stacks[exam]) stacks.push_back(std::move(cached.stack));
    if (request.data.has_masks()) dataset.stack_masks.push_back(found.masks[exam]);
  }
  dataset.series_rules = rules_of(found.roster);
  dataset.prepare = found.prepare;
  dataset.in_other_splits = found.roster.in_other_splits;
  dataset.mask_series = found.roster.mask_series;
  dataset.unknown_in_masks = found.roster.unknown_in_masks;
  dataset.series_are_channels = has_series_as_channels(found.roster, request.data);
  if (request.data.has_masks()) find_mask_classes(dataset, request, log);
  if (request.data.folds > 0 && request.purpose == Purpose::fit)
    assign_folds(dataset.manifest, request.data.folds, log, request.data.fold_column);
  if (!request.data.slice_labels.empty()) dataset.slice_labels = read_slice_labels(dataset, request, log);
  return dataset;
}

// As cells, so that they meet the same checks as a table's.
void read_given_values(const Manifest& manifest, const DatasetRequest& request, RosterEntry& entry) {
  const auto as_cell = [](double value) { return std::isnan(value) ? "" : fmt::to_string(value); };
  const std::vector<double> values = std::exchange(entry.exam.values, {});
  std::map<std::string, std::vector<std::string>> cells;
  size_t next = 0;
  for (const Outcome& outcome : manifest.outcomes) {
    for (size_t column = 0; column < outcome.columns.size(); ++column, ++next)
      cells[outcome.name()].push_back(next < values.size() ? as_cell(values[next]) : "");
  }
  if (next != values.size() || entry.exam.covariates.size() != manifest.covariates.size()) {
    throw Error(fmt::format("Exam {} must have {} values and {} covariates, as the manifest says.", entry.exam.id, next,
                            manifest.covariates.size()));
  }
  for (const OutcomeReader& reader : request.outcomes) {
    const std::vector<std::string>& own = cells[reader.outcome.name()];
    if (own.size() != reader.outcome.columns.size())
      throw Error(fmt::format("The manifest has no outcome {} of that kind.", shown(reader.outcome.name())));
    read_outcome(reader, {own.begin(), own.end()}, entry);
  }
  for (const Covariate& covariate : manifest.covariates) {
    const double value = entry.exam.covariates[entry.covariate_cells.size()];
    const bool is_place = value >= 0 && value < static_cast<double>(covariate.categories.size());
    entry.covariate_cells.push_back(is_place ? covariate.categories[static_cast<size_t>(value)] : as_cell(value));
  }
}

void check_given_volume(const Volume& volume, const std::string& id) {
  if (std::visit([](const auto& voxels) { return std::ssize(voxels); }, volume.voxels) != volume.grid.voxel_count())
    throw Error(fmt::format("The voxels of exam {} do not fill its grid.", id));
  if (!std::ranges::all_of(volume.values(), [](float value) { return std::isfinite(value); }))
    throw Error(fmt::format("Exam {} has voxels that are not finite.", id));
}

Dataset open_as_declared(const std::filesystem::path& data, const DatasetRequest& request, Log& log) {
  const bool may_hold_exams = request.purpose == Purpose::predict && !is_data_set(data, request) &&
                              (is_directory(data) || (name_key(data.extension().string()) == ".zip" && exists(data)));
  std::optional<Roster> scans = may_hold_exams ? read_scan_folder(data, request, log) : std::nullopt;
  Roster roster = scans ? std::move(*scans) : read_roster(data, request, log);
  if (request.purpose == Purpose::fit && !request.data.segment) require_labels(roster, data);
  return accept(survey(std::move(roster), request, log), request, log);
}

}  // namespace

Dataset open_dataset(const std::filesystem::path& data, const DatasetRequest& request, Log& log) {
  return open_as_declared(data, with_declared_masks(data, request), log);
}

Dataset make_dataset(Manifest manifest, const VolumeSource& source, const DatasetRequest& request, Log& log) {
  if (manifest.series.empty()) manifest.series = {std::string(lone_series)};
  if ((request.data.has_masks() && request.reads_masks) || !request.prepare.crop_to.empty())
    throw Error("Masks come from a manifest's mask column only.");
  if (manifest.targets.empty()) {
    for (const std::string& label : manifest.labels) manifest.targets.push_back({label});
  }
  if (labels_of(manifest.targets) != manifest.labels)
    throw Error("A manifest's labels must be labels_of() its targets.");
  check_groups(manifest.groups, manifest.targets);
  Roster roster{manifest.series, manifest.labels, {}, manifest.targets, manifest.groups};
  roster.covariates = manifest.covariates;
  std::map<std::string, size_t> place_of;
  for (Exam& exam : manifest.exams) {
    if (exam.labels.size() != manifest.labels.size() || exam.groups.size() != manifest.groups.size() ||
        std::ranges::any_of(exam.labels, [](float label) { return label < 0 || label > 1; })) {
      throw Error(
          fmt::format("Exam {} must have a value from 0 to 1, or NaN, for each of the manifest's {} labels, and one "
                      "for each group.",
                      exam.id, manifest.labels.size()));
    }
    if (exam.patient.empty()) exam.patient = exam.id;
    if (request.data.folds == 0 || exam.split == Split::test) exam.fold.reset();
    place_of[exam.id] = roster.entries.size();
    roster.entries.push_back({.exam = std::move(exam), .scans = std::vector<ScanRef>(manifest.series.size())});
    read_given_values(manifest, request, roster.entries.back());
  }
  settle(roster, request, log);
  // Settling may have left exams out.
  std::vector<size_t> places;
  std::vector<std::string> ids;
  for (const RosterEntry& entry : roster.entries) {
    places.push_back(place_of.at(entry.exam.id));
    ids.push_back(entry.exam.id);
  }
  const VolumeSource settled = [&](size_t exam, size_t series) {
    std::optional<Volume> volume = source(places[exam], series);
    if (volume) check_given_volume(*volume, ids[exam]);
    return volume;
  };
  return accept(survey(std::move(roster), request, log, settled), request, log);
}

}  // namespace mri
