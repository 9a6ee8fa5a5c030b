#include "volumes/src/dataset/slice_labels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "mri/base/error.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/column_codes.h"
#include "volumes/src/layouts/labels.h"
#include "volumes/src/layouts/outcomes.h"

namespace mri {
namespace {

class SliceTable {
 public:
  SliceTable(const Dataset& dataset, const DataOptions& options, bool has_events)
      : dataset_(dataset),
        table_(options.slice_labels, "slice", {options.encoding, ""}),
        id_(table_.find(options.id_column) ? *table_.find(options.id_column) : table_.require("id", "--slice-labels")),
        slice_(table_.require("slice", "--slice-labels")),
        series_(dataset.manifest.series.size() > 1 ? table_.require("series", "--slice-labels, for several series")
                                                   : table_.find("series")) {
    const std::vector<Exam>& exams = dataset.manifest.exams;
    for (size_t exam = 0; exam < exams.size(); ++exam) {
      exact_[exams[exam].id] = exam;
      if (is_digits(exams[exam].id)) unpadded_.emplace(without_zeros(exams[exam].id), exam);
    }
    labels_.values.assign(exams.size(), std::vector<std::vector<float>>(dataset.manifest.series.size()));
    choose_columns(options, has_events);
  }

  SliceLabels read(Log& log) {
    constexpr size_t most_shown = 20;
    for (const std::string& warning : table_.warnings()) log.warn(warning);
    if (!passed_over_.empty())
      log.note(fmt::format("Columns passed over as slice labels: {}.", fmt::join(passed_over_, ", ")));
    std::vector<std::string> faults;
    for (const CsvRow& row : table_.rows()) {
      RosterEntry entry{.exam = {std::string(trimmed(cell_at(row, id_))), "", {}, {}}, .where = table_.where(row)};
      read_row(row, entry);
      for (const Problem& problem : entry.problems) faults.push_back(problem.text);
    }
    if (!faults.empty()) {
      throw Error(fmt::format("--slice-labels has {} problems:\n  {}{}", faults.size(),
                              fmt::join(faults | std::views::take(most_shown), "\n  "),
                              faults.size() > most_shown ? "\n  and more" : ""));
    }
    if (!strangers_.empty()) {
      log.warn(fmt::format("--slice-labels has {} rows of exams or series that this run lacks, the first being {}.",
                           strangers_.size(), strangers_.front()));
    }
    return std::move(labels_);
  }

 private:
  // The codes of an event must not turn a plain 0 and 1 round.
  [[nodiscard]] DataOptions codes_of(size_t column, const DataOptions& options, bool has_events) const {
    const std::string& name = table_.columns()[column];
    const DataOptions own = options_for_column(table_, name, options), plain{.unknown = own.unknown};
    const bool is_spared = has_events && !names_column(options.positive, name) && !names_column(options.negative, name);
    return is_spared && why_not_a_label(table_, column, plain).empty() ? plain : own;
  }

  // Those with the name of an exam's label, and every other binary one.
  void choose_columns(const DataOptions& options, bool has_events) {
    const std::vector<std::string>& of_exams = dataset_.manifest.labels;
    for (size_t column = 0; column < table_.columns().size(); ++column) {
      const std::string& name = table_.columns()[column];
      if (column == id_ || column == slice_ || column == series_) continue;
      DataOptions codes = codes_of(column, options, has_events);
      if (const std::optional<size_t> label = find_name(of_exams, name)) {
        labels_.names.push_back(of_exams[*label]);
      } else if (!name.empty() && is_utf8(name) && why_not_a_label(table_, column, codes).empty()) {
        labels_.names.push_back(name_key(name));
      } else {
        passed_over_.push_back(shown(name));
        continue;
      }
      columns_.push_back(table_.require(name, "--slice-labels"));
      codes_.push_back(std::move(codes));
    }
    if (columns_.empty())
      throw Error(fmt::format("--slice-labels {} has no column of 0 and 1 to learn.", table_.file().string()));
  }

  // A spreadsheet saves 0007 as 7.
  [[nodiscard]] std::optional<size_t> find_exam(const std::string& id) const {
    if (exact_.contains(id)) return exact_.at(id);
    if (unpadded_.count(without_zeros(id)) != 1) return std::nullopt;
    return unpadded_.find(without_zeros(id))->second;
  }

  void read_row(const CsvRow& row, RosterEntry& entry) {
    if (const std::string fault = table_.shape_fault(row); !fault.empty()) {
      entry.report(Problem::Kind::table, fault);
      return;
    }
    const std::vector<std::string>& names = dataset_.manifest.series;
    const std::optional<size_t> exam = find_exam(entry.exam.id);
    const bool is_lone = names.size() == 1 && (names[0] == lone_series || cell_at(row, series_).empty());
    const std::optional<size_t> series = is_lone ? 0 : find_name(names, cell_at(row, series_));
    if (!exam || !series) {
      strangers_.push_back(entry.where);
      return;
    }
    const CachedStack& stack = dataset_.stacks[*exam][*series];
    const double slice = parse_number(cell_at(row, slice_)).value_or(-1);
    if (slice < 0 || slice >= stack.depth || slice != std::floor(slice)) {
      entry.report(Problem::Kind::table,
                   fmt::format("has {} in column \"slice\". Its stack has {} slices, which count from 0.",
                               shown(cell_at(row, slice_)), stack.depth));
      return;
    }
    if (!listed_.emplace(*exam, *series, slice).second) entry.report(Problem::Kind::table, "repeats an earlier slice.");
    std::vector<float>& values = labels_.values[*exam][*series];
    if (values.empty()) {
      values.assign(stack.depth * columns_.size(), NAN);
      if (index_in_scan(entry_of(stack).provenance, 0) > 0) reversed_.insert(&stack);
    }
    const auto prepared = static_cast<size_t>(reversed_.contains(&stack) ? stack.depth - 1 - slice : slice);
    for (size_t label = 0; label < columns_.size(); ++label)
      values[prepared * columns_.size() + label] =
          read_label(cell_at(row, columns_[label]), labels_.names[label], codes_[label], entry);
  }

  const Dataset& dataset_;
  Table table_;
  size_t id_, slice_;
  std::optional<size_t> series_;
  std::vector<size_t> columns_;
  std::vector<DataOptions> codes_;  // by label
  std::map<std::string_view, size_t> exact_;
  std::multimap<std::string_view, size_t> unpadded_;
  std::set<std::tuple<size_t, size_t, double>> listed_;
  std::set<const CachedStack*> reversed_;
  std::vector<std::string> passed_over_, strangers_;
  SliceLabels labels_;
};

void check_slice_label(const SliceLabels& labels, size_t label, const Manifest& manifest, Log& log) {
  const std::optional<size_t> of_exam = find_name(manifest.labels, labels.names[label]);
  int positives = 0, negatives = 0, exams = 0;
  std::set<std::string> contradicted;
  for (const int index : exams_in(manifest, Split::train)) {
    const Exam& exam = manifest.exams[index];
    const int before = positives + negatives;
    for (const std::vector<float>& values : labels.values[index]) {
      for (size_t place = label; place < values.size(); place += labels.names.size()) {
        positives += is_positive(values[place]) ? 1 : 0;
        negatives += is_negative(values[place]) ? 1 : 0;
        if (is_positive(values[place]) && of_exam && is_negative(exam.labels[*of_exam])) contradicted.insert(exam.id);
      }
    }
    exams += positives + negatives > before ? 1 : 0;
  }
  const std::string name = shown(labels.names[label]);
  if (positives == 0 || negatives == 0) {
    throw Error(
        fmt::format("--slice-labels gives {} {} positive and {} negative slices of training exams, and learning "
                    "needs both. A slice without a row is unknown, so list the negative ones too.",
                    name, positives, negatives));
  }
  log.note(fmt::format("Slice label {}: {} of {} positive, in {} training exams", labels.names[label], positives,
                       positives + negatives, exams));
  if (contradicted.empty()) return;
  log.warn(fmt::format("{} exams, such as {}, are negative for {} and have a positive slice in --slice-labels.",
                       contradicted.size(), shown(*contradicted.begin()), name));
}

}  // namespace

SliceLabels read_slice_labels(const Dataset& dataset, const DatasetRequest& request, Log& log) {
  SliceLabels labels = SliceTable(dataset, request.data, !event_columns_of(request).empty()).read(log);
  for (size_t label = 0; label < labels.names.size(); ++label) check_slice_label(labels, label, dataset.manifest, log);
  return labels;
}

}  // namespace mri
