#include "volumes/internal/layouts/roster.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "mri/base/error.h"
#include "volumes/internal/layouts/outline.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/covariate_columns.h"
#include "volumes/src/layouts/labels.h"
#include "volumes/src/layouts/layouts.h"
#include "volumes/src/layouts/outcomes.h"
#include "volumes/src/layouts/scan_covariates.h"
#include "volumes/src/layouts/selection.h"
#include "volumes/src/layouts/splits.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

bool is_table(const fs::path& file) {
  const std::set<std::string> extensions{".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"};
  return extensions.contains(name_key(file.extension().string())) && !is_directory(file);
}

Roster read_lone_scan(const fs::path& scan, const DataOptions& options) {
  Roster roster{.series = options.series, .targets = declared_targets(options)};
  roster.labels = labels_of(roster.targets);
  if (roster.series.empty()) roster.series = {std::string(lone_series)};
  const Selection selection(options.select);
  selection.check_against(roster.series);

  const std::string id = id_from_path(scan);
  RosterEntry entry{{id, id, Split::unassigned, std::vector<float>(roster.labels.size(), NAN)}};
  for (const std::string& series : roster.series) {
    if (roster.series.size() > 1 && !selection.names(series)) {
      throw Error(
          fmt::format("{} is one path, and {} series are needed. Give a manifest with a column path_{}, or say "
                      "which stack each series is, as in --select \"{}:description=PATTERN\".",
                      scan.string(), roster.series.size(), series, series));
    }
    if (roster.series.size() > 1 && selection.of(series).goes_by_contrast() && is_regular_file(scan) &&
        scan.extension() != ".zip")
      throw Error(
          fmt::format("{} is one file, and {} series are needed. Give the folder of a DICOM study, or a manifest.",
                      scan.string(), roster.series.size()));
    entry.scans.push_back({scan, selection.of(series)});
  }
  roster.entries.push_back(std::move(entry));
  take_covariates_of_scans(roster, options);
  return roster;
}

// Its files have no header, and its folders fixed names.
void warn_of_columns(DataOptions options, Log& log) {
  DataOptions usual;
  const Options given = describe_layout(options);
  const Options defaults = describe_layout(usual);
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string& name = given[i].name;
    const bool for_manifests = name.ends_with("-column") || name == "path-pattern" || name == "labels" ||
                               name == "join" || name.find("series") != name.npos;
    if (for_manifests && given[i].get() != defaults[i].get())
      log.warn(fmt::format("--{} has no effect on a folder in MRNet's layout.", name));
  }
}

Roster read_layout(const fs::path& data, const DatasetRequest& request, Log& log) {
  if (!exists(data)) throw Error(fmt::format("{} does not exist.", data.string()));
  if (is_table(data)) return read_manifest(data, request, log);
  if (is_mrnet_layout(data)) {
    const DataOptions& options = request.data;
    if (options.has_masks() || !options.classes.empty() || !options.ordinal.empty() || !options.by.empty())
      throw Error("Masks, --ordinal, --classes and --by need a manifest. MRNet's layout has only binary labels.");
    if (!request.outcomes.empty() && request.purpose == Purpose::fit)
      throw Error(fmt::format("--{} needs a manifest.", request.outcomes.front().outcome.kind));
    warn_of_columns(options, log);
    return read_mrnet(data, request, log);
  }
  if (exists(data / "manifest.csv")) return read_manifest(data / "manifest.csv", request, log);
  if (is_data_set(data, request)) {
    DatasetRequest own = request;
    own.data.id_column = "id";
    Table table = is_bids_layout(data) ? table_of_bids(data, own.data, log) : table_of_decathlon(data, own.data);
    return read_manifest(std::move(table), own, log);
  }
  if (request.purpose == Purpose::predict) return read_lone_scan(data, request.data);
  throw Error(fmt::format(
      "{0} is neither a table (.csv, .tsv or .txt) nor a folder in the layout of BIDS, nnU-Net, the Decathlon or MRNet "
      "(train/sagittal/0000.npy, train-acl.csv). `mri-train gather` sorts a DICOM export. For another folder of scans, "
      "`mri-train inspect {0} --manifest FILE.csv` writes a manifest to fill in.",
      data.string()));
}

void refuse_repeats(const std::vector<std::string>& names, std::string_view option) {
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name_key(name)).second) throw Error(fmt::format("{} names {} twice.", option, shown(name)));
  }
}

}  // namespace

void RosterEntry::report(Problem::Kind kind, std::string_view predicate) {
  const bool plain = !exam.id.empty() && shown(exam.id).size() == exam.id.size() + 2;
  problems.push_back(
      {kind,
       fmt::format("{}{}exam {} {}", where, where.empty() ? "" : ": ", plain ? exam.id : shown(exam.id), predicate),
       std::string(predicate)});
}

std::string id_from_path(const fs::path& scan) {
  fs::path name = absolute(scan).lexically_normal();
  if (!name.has_filename()) name = name.parent_path();
  if (is_directory(name)) return name.filename().string();
  if (name_key(name.extension().string()) == ".gz") name.replace_extension();
  // A DICOM file that is named by its UID has dots and no extension.
  const std::string extension = name.extension().string();
  return (extension.empty() || is_digits(extension.substr(1)) ? name.filename() : name.stem()).string();
}

bool is_data_set(const fs::path& data, const DatasetRequest& request) {
  if (is_table(data) || is_mrnet_layout(data) || exists(data / "manifest.csv") || is_decathlon_layout(data))
    return true;
  if (!is_bids_layout(data) || request.purpose == Purpose::fit || request.data.series.empty())
    return is_bids_layout(data);
  Log quiet;
  return table_of_bids(data, {}, quiet).find("path_" + request.data.series.front()).has_value();
}

void settle(Roster& roster, const DatasetRequest& request, Log& log) {
  if (roster.targets.empty()) {
    for (const std::string& label : roster.labels) roster.targets.push_back({label});
  }
  refuse_repeats(roster.labels, "--task");
  if (roster.mask_series.empty()) roster.mask_series = request.data.mask_series;
  if (!request.data.covariate_values.empty() && !roster.entries.empty() && !roster.entries.front().where.empty())
    throw Error("--covariate-values is for scans without a table. Put the values in its columns.");
  settle_outcomes(roster, request);
  check_ids(roster);
  unify_patients(roster);
  settle_splits(roster, request, log);
  settle_covariates(roster, request);
  keep_splits(roster, request.splits);
}

Outline outline_of(const fs::path& data, DatasetRequest request) {
  Log quiet;
  request.data.folds = std::max(2, request.data.folds);
  Roster roster = read_layout(data, request, quiet);
  try {
    request.data.with_masks = true;
    if (!request.data.segment) roster = read_layout(data, request, quiet);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has no masks that could be learned
  }
  unify_patients(roster);
  Outline outline{!roster.labels.empty() || !request.outcomes.empty(), false};
  std::set<std::string> patients, with_masks;
  std::set<int> folds;
  for (const RosterEntry& entry : roster.entries) {
    const Exam& exam = entry.exam;
    if (exam.split == Split::test) continue;
    ++outline.exams;
    outline.names_validation = outline.names_validation || exam.split == Split::valid;
    const std::string& patient = *patients.insert(exam.patient.empty() ? exam.id : exam.patient).first;
    if (!std::ranges::all_of(entry.masks, &fs::path::empty)) with_masks.insert(patient);
    if (exam.fold) folds.insert(*exam.fold);
  }
  outline.patients = static_cast<int>(patients.size());
  outline.patients_with_masks = static_cast<int>(with_masks.size());
  outline.folds = static_cast<int>(folds.size());
  return outline;
}

Roster read_roster(const fs::path& data, const DatasetRequest& request, Log& log) {
  refuse_repeats(request.data.labels, "--task");
  refuse_repeats(request.data.series, "--series");
  refuse_repeats(request.data.ordinal, "--ordinal");
  refuse_repeats(request.data.covariates, "--covariates");
  Roster roster = read_layout(data, request, log);
  settle(roster, request, log);
  return roster;
}

}  // namespace mri
