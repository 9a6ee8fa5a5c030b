#include "train/src/report/cohort.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "base/internal/files.h"
#include "mri/train/target_kinds.h"
#include "train/src/targets/table_parts.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/layouts/targets.h"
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

// The exams of each column of a table, by its name.
using CohortColumns = std::vector<std::pair<std::string, std::vector<int>>>;

// A row for each thing that is counted.
class Cohort {
 public:
  Cohort(const Manifest& manifest, const CohortColumns& columns) : manifest_(manifest) {
    for (const auto& [name, exams] : columns) {
      head.push_back(name);
      columns_.push_back(exams);
    }
  }

  void add(const std::string& name, const std::function<std::string(const std::vector<int>&)>& cell) {
    TableRow& row = rows.emplace_back(TableRow{name});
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
  std::vector<TableRow> rows;

 private:
  const Manifest& manifest_;
  std::vector<std::vector<int>> columns_;
};

// A column of many numbers, such as ages, gets one row. `cells` are by exam.
void add_column(Cohort& cohort, const Manifest& manifest, const std::string& name, const Cells& cells) {
  constexpr size_t most_rows = 10;
  const std::set<std::string> values(cells.begin(), cells.end());
  const auto is_number = [](const std::string& value) { return is_unknown(value) || parse_number(value); };
  if ((values.size() > most_rows || find_name({"age", "slices"}, name)) && std::ranges::all_of(values, is_number)) {
    cohort.add(name + ", median (range)", [&](const std::vector<int>& exams) {
      std::vector<double> numbers;
      for (const int exam : exams) {
        if (const auto number = parse_number(cells[exam])) numbers.push_back(*number);
      }
      return spread_of(numbers);
    });
    return;
  }
  for (const std::string& value : values) {
    cohort.add_share(fmt::format("{}: {}", name, value.empty() ? "not given" : value),
                     [&](const Exam& exam) { return cells[&exam - manifest.exams.data()] == value; });
  }
}

// The target called `apart` sets the columns, and gets no row.
Cohort count_cohort(const Dataset& dataset, const CohortColumns& columns, const Target& apart = {}) {
  const Manifest& manifest = dataset.manifest;
  Cohort cohort(manifest, columns);
  cohort.add("Exams", [](const std::vector<int>& exams) { return std::to_string(exams.size()); });
  cohort.add("Patients", [&](const std::vector<int>& exams) {
    std::set<std::string_view> patients;
    for (const int exam : exams) patients.insert(manifest.exams[exam].patient);
    return std::to_string(patients.size());
  });
  for (size_t label = 0; label < manifest.labels.size(); ++label) {
    if (find_name(labels_of({apart}), manifest.labels[label])) continue;
    cohort.add(positives_in_words(manifest, label), [&](const std::vector<int>& exams) {
      const ClassCounts counts = count_classes(manifest, exams, label);
      return count_of(counts.positives, counts.positives + counts.negatives);
    });
    cohort.add_share(manifest.labels[label] + " unknown",
                     [&](const Exam& exam) { return std::isnan(exam.labels[label]); });
  }
  Cells counted = manifest.groups;
  for (const Target& target : manifest.targets) counted.push_back(target.name);
  size_t value = 0;
  for (const Outcome& outcome : manifest.outcomes) {
    for (const std::string& column : outcome.columns) {
      if (column != apart.name) cohort.add_numbers(column, &Exam::values, value);
      counted.push_back(column);
      ++value;
    }
  }
  for (size_t index = 0; index < manifest.covariates.size(); ++index) {
    const auto& [name, categories] = manifest.covariates[index];
    counted.push_back(name);
    if (categories.empty()) cohort.add_numbers(name, &Exam::covariates, index);
    for (size_t place = 0; place < categories.size(); ++place)
      cohort.add_share(fmt::format("{}: {}", name, categories[place]),
                       [&](const Exam& exam) { return exam.covariates[index] == static_cast<double>(place); });
  }
  for (size_t group = 0; group < manifest.groups.size(); ++group) {
    Cells cells;
    for (const Exam& exam : manifest.exams) cells.push_back(exam.groups[group]);
    add_column(cohort, manifest, manifest.groups[group], cells);
  }
  for (const auto& [name, cells] : dataset.cells) {
    if (!find_name(counted, name)) add_column(cohort, manifest, name, cells);
  }
  if (dataset.stacks.empty()) return cohort;
  Cells slices, scanners;
  for (const std::vector<CachedStack>& stacks : dataset.stacks) {
    int depth = 0;
    std::string& scanner = scanners.emplace_back();
    for (const CachedStack& stack : stacks) {
      depth += stack.depth;
      if (stack.depth > 0 && scanner.empty()) scanner = entry_of(stack).remarks.scanner;
    }
    slices.push_back(std::to_string(depth));
  }
  add_column(cohort, manifest, "Slices", slices);
  if (!dataset.cells.contains("scanner") && !std::ranges::all_of(scanners, &std::string::empty))
    add_column(cohort, manifest, "Scanner", scanners);
  return cohort;
}

CohortColumns columns_by_split(const Manifest& manifest, const std::vector<int>& all) {
  CohortColumns columns;
  for (const auto& [split, name] :
       {std::pair(Split::train, "Training"), {Split::valid, "Validation"}, {Split::test, "Test, not used"}}) {
    const std::vector<int> exams = exams_in(manifest, split);
    if (!exams.empty()) columns.emplace_back(manifest.exams[exams.front()].fold ? "In the folds" : name, exams);
  }
  if (columns.size() > 1) columns.emplace_back("All", all);
  return columns;
}

// A label, or the event of a survival outcome, with the side that each exam is on.
struct Sides {
  Target target;
  Cells names;
  std::vector<std::optional<size_t>> by_exam = {};
};

std::vector<Sides> sides_of(const Manifest& manifest) {
  const auto binary = [](double truth) {
    return is_positive(truth) || is_negative(truth) ? std::optional<size_t>(is_positive(truth)) : std::nullopt;
  };
  std::vector<Sides> all;
  for (const Target& target : manifest.targets) {
    std::vector<size_t> labels;
    for (const std::string& label : labels_of({target})) labels.push_back(find_name(manifest.labels, label).value());
    Sides& own = all.emplace_back(target, target.classes.empty() ? Cells{"negative", "positive"} : target.classes);
    for (const Exam& exam : manifest.exams) {
      const size_t place =
          std::ranges::find_if(labels, [&](size_t label) { return is_positive(exam.labels[label]); }) - labels.begin();
      own.by_exam.push_back(target.classes.empty()  ? binary(exam.labels[labels[0]])
                            : place < labels.size() ? std::optional(place)
                                                    : std::nullopt);
    }
  }
  size_t end = 0;
  for (const Outcome& outcome : manifest.outcomes) {
    end += outcome.columns.size();
    if (!target_kinds().at(outcome.kind).is_time_to_event) continue;
    Sides& own = all.emplace_back(Target{outcome.columns.back()}, Cells{"censored", "event"});
    for (const Exam& exam : manifest.exams) own.by_exam.push_back(binary(exam.values[end - 1]));
  }
  return all;
}

Json cohort_by_outcome(const Dataset& dataset, const Sides& sides, const std::vector<int>& exams) {
  CohortColumns columns;
  for (const std::string& name : sides.names) columns.emplace_back(name, std::vector<int>());
  for (const int exam : exams) {
    if (const std::optional<size_t> side = sides.by_exam[exam]) columns[*side].second.push_back(exam);
  }
  const Cohort cohort = count_cohort(dataset, columns, sides.target);
  return table_of("cohort-by-" + file_name_for(sides.target.name), "Cohort by " + sides.target.name, cohort.head,
                  cohort.rows);
}

void add_coding(const Sides& sides, const Cells& cells, std::vector<TableRow>& rows) {
  std::map<std::pair<size_t, std::string>, int> counts;
  for (size_t exam = 0; exam < cells.size(); ++exam)
    ++counts[{sides.by_exam[exam].value_or(sides.names.size()), cells[exam]}];
  for (const auto& [reading, count] : counts) {
    const auto& [side, cell] = reading;
    rows.push_back({sides.target.name, cell.empty() ? "an empty cell" : cell,
                    side < sides.names.size() ? sides.names[side] : "unknown", std::to_string(count)});
  }
}

TableRow series_row(const Dataset& dataset, size_t series) {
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

Json summarise_data(const Dataset& dataset, bool by_split) {
  const Manifest& manifest = dataset.manifest;
  std::vector<int> used(manifest.exams.size());
  std::iota(used.begin(), used.end(), 0);
  const Cohort cohort =
      count_cohort(dataset, by_split ? columns_by_split(manifest, used) : CohortColumns{{"All", used}});
  Json tables = Json::array({table_of("cohort", "Cohort", cohort.head, cohort.rows)});

  std::erase_if(used, [&](int exam) { return by_split && manifest.exams[exam].split == Split::test; });
  std::vector<TableRow> coding, stacks;
  for (const Sides& sides : sides_of(manifest)) {
    tables.push_back(cohort_by_outcome(dataset, sides, used));
    if (dataset.cells.contains(sides.target.name)) add_coding(sides, dataset.cells.at(sides.target.name), coding);
  }
  for (size_t number = 0; number < dataset.mask_values.size(); ++number) {
    const auto holds_it = [&](const std::vector<StackMask>& masks) {
      return std::ranges::any_of(
          masks, [&](const StackMask& own) { return number < own.classes.size() && own.classes[number].voxels > 0; });
    };
    const bool is_named = number < dataset.mask_names.size() && !dataset.mask_names[number].empty();
    coding.push_back({"mask", std::to_string(dataset.mask_values[number]),
                      is_named ? dataset.mask_names[number] : fmt::format("class {}", dataset.mask_values[number]),
                      std::to_string(std::ranges::count_if(dataset.stack_masks, holds_it))});
  }
  if (!coding.empty())
    tables.push_back(table_of("coding", "How the labels were coded", {"Column", "Value", "Read as", "Exams"}, coding));

  for (size_t series = 0; series < manifest.series.size(); ++series) stacks.push_back(series_row(dataset, series));
  if (!stacks.empty())
    tables.push_back(table_of("stacks", "Stacks, as median (range)",
                              {"Series", "Stacks", "Slices", "Columns", "Pixel, mm", "Slice spacing, mm", "Scanners"},
                              stacks));
  return tables;
}

}  // namespace mri
