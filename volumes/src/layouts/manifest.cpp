#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/internal/letter_case.h"
#include "base/internal/zip.h"
#include "mri/base/error.h"
#include "volumes/internal/layouts/covariates.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/column_codes.h"
#include "volumes/src/layouts/find_patients.h"
#include "volumes/src/layouts/label_table.h"
#include "volumes/src/layouts/labels.h"
#include "volumes/src/layouts/layouts.h"
#include "volumes/src/layouts/locator.h"
#include "volumes/src/layouts/mask_columns.h"
#include "volumes/src/layouts/number_cells.h"
#include "volumes/src/layouts/outcomes.h"
#include "volumes/src/layouts/patient_column.h"
#include "volumes/src/scans/study_header.h"

namespace mri {
namespace {

// A column that the user named must be there, or a misspelling would let patients leak.
std::optional<size_t> optional_column(const Table& table, const std::string& name, std::string_view usual) {
  return name == usual ? table.find(name) : table.require(name, fmt::format("--{}-column", usual));
}

std::set<size_t> reserved_columns(const Table& table, const DataOptions& options, std::set<size_t> reserved) {
  std::vector<std::string> names{options.id_column, options.patient_column, options.split_column, "fold",
                                 options.fold_column};
  names.insert(names.end(), options.by.begin(), options.by.end());
  names.insert(names.end(), options.covariates.begin(), options.covariates.end());
  if (std::ranges::any_of(table.columns(), [](const std::string& name) { return name_key(name).starts_with("mask"); }))
    names.emplace_back(annotated_column);
  const std::vector<std::string> families{name_key(options.path_column), "select", "mask"};
  for (size_t column = 0; column < table.columns().size(); ++column) {
    const std::string key = name_key(table.columns()[column]);
    if (find_name(names, key)) reserved.insert(column);
    for (const std::string& family : families) {
      if (key == family || key.starts_with(family + '_')) reserved.insert(column);
    }
  }
  return reserved;
}

// Passing over such a column in silence would split a patient's exams, or ignore a split that the user made.
void warn_of_lookalikes(const Table& table, std::string_view role, const std::vector<std::string>& lookalikes,
                        Log& log) {
  for (const std::string& column : table.columns()) {
    if (!find_name(lookalikes, column)) continue;
    log.warn(fmt::format("{} has no column \"{}\". If {} is that, give --{}-column {}.",
                         table.file().filename().string(), role, shown(column), role, shown(column)));
  }
}

void read_folds(const std::vector<std::string_view>& cells, bool keeps_names, Roster& roster, Log& log) {
  std::map<int, std::string> told;
  const std::vector<NamedFold> folds = number_folds(cells);
  for (size_t exam = 0; exam < cells.size(); ++exam) {
    const auto& [number, name] = folds[exam];
    roster.entries[exam].exam.fold = number;
    if (keeps_names) roster.entries[exam].exam.fold_name = name;
    if (!name.empty()) told[*number] = fmt::format("{} is {}", shown(name), *number);
  }
  if (!told.empty() && !keeps_names)
    log.note(
        fmt::format("The column \"fold\" holds names. In results, {}.", fmt::join(std::views::values(told), ", ")));
}

// A series that no exam has is more likely a slip in the pattern, and stays an error.
void drop_absent_series(Roster& roster, Log& log) {
  const auto is_found = [](const ScanRef& scan) { return is_there(scan.path); };
  for (size_t series = 0; series < roster.series.size(); ++series) {
    if (std::ranges::none_of(roster.entries, [&](const RosterEntry& entry) { return is_found(entry.scans[series]); }))
      continue;
    int absent = 0;
    for (RosterEntry& entry : roster.entries) {
      ScanRef& scan = entry.scans[series];
      if (scan.path.empty() || is_found(scan) || zip_around(scan.path) || std::ranges::none_of(entry.scans, is_found))
        continue;
      scan.path.clear();
      ++absent;
    }
    if (absent > 0)
      log.warn(fmt::format("Exams that lack series {}, since nothing lies where --path-pattern says: {}.",
                           roster.series[series], absent));
  }
}

// Predictions have a patient and a fold of their own, which such a column can only repeat.
void check_groups_repeat_ours(const DataOptions& options) {
  if (find_name(options.by, "fold") && options.folds == 0)
    throw Error("--by fold would clash with the column of that name in predictions. Give --folds, or rename it.");
  if (find_name(options.by, "patient") && name_key(options.patient_column) != "patient")
    throw Error("--by patient would clash with the column in which predictions give --patient-column. Rename it.");
}

// By name, for Dataset::cells.
std::map<std::string, size_t> columns_to_remember(const Table& table, const std::vector<LabelColumn>& labels,
                                                  const DatasetRequest& request) {
  std::map<std::string, size_t> columns;
  std::vector<std::string> names = event_columns_of(request);
  names.insert(names.end(), scans::header_columns.begin(), scans::header_columns.end());
  for (const std::string& name : names) {
    if (const std::optional<size_t> column = table.find(name)) columns[name] = *column;
  }
  for (const LabelColumn& label : labels) {
    if (label.column) columns[label.target.name] = *label.column;
  }
  return columns;
}

// A time and its event keep their zeros by themselves.
std::vector<std::string> targets_that_lose_zeros(const Roster& roster, const DatasetRequest& request) {
  std::vector<std::string> names(roster.targets.size());
  std::ranges::transform(roster.targets, names.begin(), &Target::name);
  for (const OutcomeReader& reader : request.outcomes) {
    if (!reader.is_time_to_event) names.push_back(reader.outcome.name());
  }
  return names;
}

}  // namespace

Roster read_manifest(const std::filesystem::path& file, const DatasetRequest& request, Log& log) {
  const DataOptions& options = request.data;
  const bool is_sheet_for_labels = !options.label_table.empty() && name_key(file.extension().string()) != ".xlsx";
  return read_manifest(Table(file, options.id_column, {options.encoding, is_sheet_for_labels ? "" : options.sheet}),
                       request, log);
}

Roster read_manifest(Table table, const DatasetRequest& asked, Log& log) {
  add_label_columns(table, asked.data, log);
  DatasetRequest request = asked;
  request.data = with_codes_assigned(table, event_columns_of(asked), asked.data);
  const DataOptions& options = request.data;
  for (const std::string& warning : table.warnings()) log.warn(warning);
  const size_t id_column = table.require(options.id_column, "--id-column");
  const std::optional<size_t> patient_column = optional_column(table, options.patient_column, "patient");
  const std::optional<size_t> split_column = optional_column(table, options.split_column, "split");
  if (!patient_column) warn_of_lookalikes(table, "patient", {"patient_id", "patientid", "subject", "subject_id"}, log);
  if (!split_column) warn_of_lookalikes(table, "split", {"set", "subset", "partition"}, log);

  if (options.series_table.empty() &&
      (options.series_column != "series" || options.repeated_series != RepeatedSeries::refuse))
    log.warn("--series-column and --repeated-series have no effect without --series-table.");
  if (!options.path_pattern.empty() && options.path_column != "path" && !table.find(options.path_column))
    log.warn("--path-column has no effect with --path-pattern.");

  Locator locator(table, request);
  const std::vector<LabelColumn> labels =
      choose_labels(table, reserved_columns(table, options, locator.pattern_columns()), request, log);
  const OutcomeColumns outcomes(table, request, log);
  Roster roster{locator.series()};
  for (const LabelColumn& label : labels) roster.targets.push_back(label.target);
  roster.labels = labels_of(roster.targets);
  roster.groups = options.by;
  std::vector<size_t> group_columns;
  group_columns.reserve(options.by.size());
  for (const std::string& name : options.by) group_columns.push_back(table.require(name, "--by"));
  roster.covariates = declared_covariates(options);
  std::vector<std::vector<std::string>> covariate_cells;
  covariate_cells.reserve(roster.covariates.size());
  for (const Covariate& covariate : roster.covariates)
    covariate_cells.push_back(read_covariate_cells(table, covariate, options, log));
  const bool fit = request.purpose == Purpose::fit;
  check_groups(roster.groups, roster.targets);
  if (fit) check_groups_repeat_ours(options);
  if (fit) refuse_shared_zero(table, targets_that_lose_zeros(roster, request), options);
  const std::vector<std::optional<size_t>> mask_columns = find_mask_columns(table, request, roster);
  roster.unknown_in_masks = unknown_in_masks(table, request, roster, log);
  const std::optional<size_t> annotated =
      find_name(roster.labels, annotated_column) ? std::nullopt : table.find(annotated_column);
  const std::optional<size_t> fold_column =
      options.fold_column.empty() || !fit ? table.find("fold") : table.require(options.fold_column, "--folds");
  if (fit && fold_column && options.folds == 0) log.note("The column \"fold\" is used only with --folds.");
  refuse_formulas(table, patient_column);
  if (options.folds > 0) refuse_formulas(table, fold_column);
  for (const size_t column : group_columns) refuse_formulas(table, column);

  const std::map<std::string, size_t> remembered = columns_to_remember(table, labels, request);
  std::vector<std::string_view> fold_cells(table.rows().size());
  for (const CsvRow& row : table.rows()) {
    const size_t place = roster.entries.size();
    RosterEntry& entry = roster.entries.emplace_back();
    Exam& exam = entry.exam;
    exam.id = trimmed(cell_at(row, id_column));
    exam.labels.assign(roster.labels.size(), NAN);
    entry.where = table.where(row);
    entry.scans.resize(roster.series.size());
    if (const std::string fault = table.shape_fault(row); !fault.empty()) {
      // Its cells may sit under the wrong columns, so none of them is believed.
      entry.report(Problem::Kind::table, fault);
      exam.patient = exam.id;
      continue;
    }
    locator.locate(row, entry);
    const std::string_view patient = trimmed(cell_at(row, patient_column));
    exam.patient = is_unknown(patient) ? "" : patient;
    const std::optional<Split> split = parse_split(cell_at(row, split_column));
    exam.split = split.value_or(Split::unassigned);
    if (!split) {
      entry.report(Problem::Kind::table, fmt::format("has {} in column {}. Use train, valid or test.",
                                                     shown(cell_at(row, split_column)), shown(options.split_column)));
    }
    auto next = exam.labels.begin();
    for (const LabelColumn& label : labels)
      next = std::ranges::copy(read_target(cell_at(row, label.column), label.target, label.codes, entry), next).out;
    outcomes.read(place, entry);
    for (const std::vector<std::string>& cells : covariate_cells) entry.covariate_cells.push_back(cells[place]);
    for (const size_t column : group_columns) exam.groups.emplace_back(trimmed(cell_at(row, column)));
    if (!std::ranges::all_of(exam.groups, is_utf8))
      entry.report(Problem::Kind::table, "has a cell for --by that is not UTF-8. Give --encoding.");
    if (exam.split != Split::test) fold_cells[place] = cell_at(row, fold_column);
    entry.annotated = cell_at(row, annotated);
    for (const auto& [name, column] : remembered) entry.cells[name] = trimmed(cell_at(row, column));
    for (const std::optional<size_t> column : mask_columns)
      entry.masks.push_back(locator.from_cell(cell_at(row, column), table, entry));
  }
  if (options.folds > 0) read_folds(fold_cells, !options.fold_column.empty(), roster, log);
  if (!options.path_pattern.empty()) drop_absent_series(roster, log);
  locator.tell(log);
  settle_patients(roster, request, log);
  if (fit) doubt_unused_columns(table, options, roster);
  return roster;
}

}  // namespace mri
