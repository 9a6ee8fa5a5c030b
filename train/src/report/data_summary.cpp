#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "train/src/report/sections.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

std::string spread_of(std::vector<double> values) {
  if (values.empty()) return "not given";
  std::ranges::sort(values);
  if (values.back() - values.front() <= 1e-3 * std::abs(values.front())) return fmt::format("{:.4g}", values.front());
  const double median = (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
  return fmt::format("{:.4g} ({:.4g} to {:.4g})", median, values.front(), values.back());
}

std::string count_of(size_t some, size_t all) {
  return all == 0 ? "0"
                  : fmt::format("{} ({:.0f}%)", some, 100.0 * static_cast<double>(some) / static_cast<double>(all));
}

// A column for each split and one for all, and a row for each thing that is counted.
class Cohort {
 public:
  explicit Cohort(const Manifest& manifest) : manifest_(manifest) {
    std::vector<int> all;
    for (const auto& [split, name] :
         {std::pair(Split::train, "Training"), {Split::valid, "Validation"}, {Split::test, "Test, not used"}}) {
      const std::vector<int> exams = exams_in(manifest, split);
      if (exams.empty()) continue;
      head.emplace_back(manifest.exams[exams.front()].fold ? "In the folds" : name);
      columns_.push_back(exams);
      all.insert(all.end(), exams.begin(), exams.end());
    }
    if (columns_.size() == 1) return;
    head.emplace_back("All");
    columns_.push_back(all);
  }

  void add(const std::string& name, const std::function<std::string(const std::vector<int>&)>& cell) {
    Cells& row = rows.emplace_back(Cells{name});
    std::ranges::transform(columns_, std::back_inserter(row), cell);
  }

  // No row if no exam `counts`.
  void add_share(const std::string& name, const std::function<bool(const Exam&)>& counts) {
    if (std::ranges::none_of(manifest_.exams, counts)) return;
    add(name, [&](const std::vector<int>& exams) {
      return count_of(std::ranges::count_if(exams, [&](int exam) { return counts(manifest_.exams[exam]); }),
                      exams.size());
    });
  }

  // A column of 0 and 1 gets a count.
  void add_numbers(const std::string& name, std::vector<double> Exam::* numbers, size_t place) {
    const auto of = [&](const Exam& exam) { return (exam.*numbers)[place]; };
    if (std::ranges::none_of(
            manifest_.exams, [](double value) { return value != 0 && value != 1 && !std::isnan(value); }, of)) {
      add_share(name + ": 1", [&](const Exam& exam) { return of(exam) == 1; });
    } else {
      add(name + ", median (range)", [&](const std::vector<int>& exams) {
        std::vector<double> known;
        for (const int exam : exams) {
          if (!std::isnan(of(manifest_.exams[exam]))) known.push_back(of(manifest_.exams[exam]));
        }
        return spread_of(known);
      });
    }
    add_share(name + " unknown", [&](const Exam& exam) { return std::isnan(of(exam)); });
  }

  Cells head = {"Count"};
  std::vector<Cells> rows;

 private:
  const Manifest& manifest_;
  std::vector<std::vector<int>> columns_;
};

// A column of many numbers, such as ages, gets one row.
void add_group(Cohort& cohort, const Manifest& manifest, size_t group) {
  constexpr size_t most_rows = 10;
  std::set<std::string> values;
  for (const Exam& exam : manifest.exams) values.insert(exam.groups[group]);
  const auto is_number = [](const std::string& value) { return is_unknown(value) || parse_number(value); };
  if (values.size() > most_rows && std::ranges::all_of(values, is_number)) {
    cohort.add(manifest.groups[group] + ", median (range)", [&](const std::vector<int>& exams) {
      std::vector<double> numbers;
      for (const int exam : exams) {
        if (const auto number = parse_number(manifest.exams[exam].groups[group])) numbers.push_back(*number);
      }
      return spread_of(numbers);
    });
    return;
  }
  for (const std::string& value : values) {
    cohort.add_share(fmt::format("{}: {}", manifest.groups[group], value.empty() ? "not given" : value),
                     [&](const Exam& exam) { return exam.groups[group] == value; });
  }
}

Json cohort_table(const Dataset& dataset) {
  const Manifest& manifest = dataset.manifest;
  Cohort cohort(manifest);
  cohort.add("Exams", [](const std::vector<int>& exams) { return std::to_string(exams.size()); });
  cohort.add("Patients", [&](const std::vector<int>& exams) {
    std::set<std::string_view> patients;
    for (const int exam : exams) patients.insert(manifest.exams[exam].patient);
    return std::to_string(patients.size());
  });
  for (size_t label = 0; label < manifest.labels.size(); ++label) {
    cohort.add(manifest.labels[label] + " positive", [&](const std::vector<int>& exams) {
      const ClassCounts counts = count_classes(manifest, exams, label);
      return count_of(counts.positives, counts.positives + counts.negatives);
    });
    cohort.add_share(manifest.labels[label] + " unknown",
                     [&](const Exam& exam) { return std::isnan(exam.labels[label]); });
  }
  size_t value = 0;
  for (const Outcome& outcome : manifest.outcomes) {
    for (const std::string& column : outcome.columns) cohort.add_numbers(column, &Exam::values, value++);
  }
  for (size_t index = 0; index < manifest.covariates.size(); ++index) {
    const auto& [name, categories] = manifest.covariates[index];
    if (categories.empty()) cohort.add_numbers(name, &Exam::covariates, index);
    for (size_t place = 0; place < categories.size(); ++place)
      cohort.add_share(fmt::format("{}: {}", name, categories[place]),
                       [&](const Exam& exam) { return exam.covariates[index] == static_cast<double>(place); });
  }
  for (size_t group = 0; group < manifest.groups.size(); ++group) add_group(cohort, manifest, group);
  const std::string title = dataset.skipped.empty()
                                ? "Cohort"
                                : fmt::format("Cohort, without {} exams that had a problem", dataset.skipped.size());
  return table_of("cohort", title, cohort.head, cohort.rows);
}

Cells series_row(const Dataset& dataset, size_t series) {
  std::vector<double> depths, columns, pixels, slice_spacings;
  std::set<std::string> scanners;
  for (const std::vector<CachedStack>& stacks : dataset.stacks) {
    if (stacks[series].depth == 0) continue;
    const CacheEntry entry = entry_of(stacks[series]);
    depths.push_back(entry.stack.depth);
    columns.push_back(static_cast<double>(entry.provenance.shape[0]));
    if (entry.provenance.spacing[0] > 0) pixels.push_back(entry.provenance.spacing[0]);
    if (entry.provenance.spacing[2] > 0) slice_spacings.push_back(entry.provenance.spacing[2]);
    if (!entry.remarks.scanner.empty()) scanners.insert(entry.remarks.scanner);
  }
  return {dataset.manifest.series[series],
          std::to_string(depths.size()),
          spread_of(depths),
          spread_of(columns),
          spread_of(pixels),
          spread_of(slice_spacings),
          scanners.empty() ? "not given" : fmt::to_string(fmt::join(scanners, ", "))};
}

}  // namespace

Json summarise_data(const Dataset& dataset) {
  std::vector<Cells> rows;
  rows.reserve(dataset.manifest.series.size());
  for (size_t series = 0; series < dataset.manifest.series.size(); ++series)
    rows.push_back(series_row(dataset, series));
  return {cohort_table(dataset),
          table_of("stacks", "Stacks, as median (range)",
                   {"Series", "Stacks", "Slices", "Columns", "Pixel, mm", "Slice spacing, mm", "Scanners"}, rows)};
}

}  // namespace mri
