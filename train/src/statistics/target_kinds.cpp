#include "mri/train/target_kinds.h"

#include <fmt/format.h>

#include <cmath>

#include "volumes/internal/layouts/patients.h"

namespace mri {

// Each is defined in a file of its own. A linker would drop a file that nothing names.
TargetKind number_kind(), survival_kind();

Registry<TargetKind>& target_kinds() {
  static Registry<TargetKind> all("kind of target", {{number_kind(), survival_kind()}});
  return all;
}

Choices target_choices() {
  Choices choices;
  for (const TargetKind& kind : target_kinds().all())
    choices.targets.push_back({kind.name, kind.placeholder, kind.help, !kind.timed_column.empty()});
  return choices;
}

std::vector<Outcome> outcomes_in(const DataOptions& options) {
  std::vector<Outcome> outcomes;
  for (const auto& [name, columns] : options.outcomes) {
    const TargetKind& kind = target_kinds().at(name);
    const auto each = std::ssize(kind.truth_columns);
    if (std::ssize(columns) % each != 0) throw Error(fmt::format("--{} takes {}.", name, kind.placeholder));
    for (auto first = columns.begin(); first != columns.end(); first += each)
      outcomes.push_back({name, {first, first + each}, kind.timed_column.empty() ? Numbers() : options.times});
  }
  return outcomes;
}

std::vector<OutcomeReader> outcome_readers(const DataOptions& options) {
  std::vector<OutcomeReader> readers;
  for (const Outcome& outcome : outcomes_in(options)) {
    const TargetKind& kind = target_kinds().at(outcome.kind);
    readers.push_back({outcome, std::bind_front(kind.read, outcome.columns), kind.is_time_to_event});
  }
  return readers;
}

void declare_outcomes(const std::vector<Outcome>& outcomes, DataOptions& options) {
  options.outcomes.clear();
  for (const Outcome& outcome : outcomes) {
    std::ranges::copy(outcome.columns, std::back_inserter(options.outcomes[outcome.kind]));
    if (!outcome.times.empty()) options.times = outcome.times;
  }
}

std::vector<std::string> predicted_columns_of(const Outcome& outcome) {
  const TargetKind& kind = target_kinds().at(outcome.kind);
  std::vector<std::string> columns = kind.predicted_columns;
  for (const double time : outcome.times) columns.push_back(kind.timed_column + fmt::to_string(time));
  return columns;
}

std::vector<std::string> outcome_names(const Predictions& table) {
  std::vector<std::string> names(table.outcomes.size());
  std::ranges::transform(table.outcomes, names.begin(), &Outcome::name);
  return names;
}

std::optional<Numbers> truth_of(const Exam& exam, const std::vector<Outcome>& outcomes, size_t outcome) {
  size_t first = 0;
  for (size_t earlier = 0; earlier < outcome; ++earlier) first += outcomes[earlier].columns.size();
  Numbers truth;
  for (size_t column = 0; column < outcomes[outcome].columns.size(); ++column) {
    if (std::isnan(truth.emplace_back(exam.values.at(first + column)))) return std::nullopt;
  }
  return truth;
}

bool has_any_truth(const Exam& exam) {
  const auto is_known = [](double value) { return !std::isnan(value); };
  return std::ranges::any_of(exam.labels, is_known) || std::ranges::any_of(exam.values, is_known);
}

std::vector<OutcomeCase> outcome_cases(const Predictions& table, size_t outcome, const std::vector<int>& rows) {
  std::vector<Exam> named;
  named.reserve(rows.size());
  for (const int row : rows) named.push_back({table.exams[row].id, table.exams[row].patient, {}, {}});
  const std::vector<int> patients = number_patients(named);
  std::unordered_map<int, int> numbers;
  std::vector<OutcomeCase> cases;
  for (size_t place = 0; place < rows.size(); ++place) {
    const int row = rows[place];
    std::optional<Numbers> truth = truth_of(table.exams[row], table.outcomes, outcome);
    if (!truth) continue;
    const int patient = numbers.try_emplace(patients[place], static_cast<int>(numbers.size())).first->second;
    cases.push_back(
        {std::move(*truth), table.predicted.at(row).at(outcome), patient, table.exams[row].fold.value_or(0)});
  }
  return cases;
}

int count_patients(const std::vector<OutcomeCase>& cases) {
  return cases.empty() ? 0 : std::ranges::max_element(cases, {}, &OutcomeCase::patient)->patient + 1;
}

bool in_several_folds(const std::vector<OutcomeCase>& cases) {
  return std::ranges::any_of(cases, [&](const OutcomeCase& one) { return one.fold != cases.front().fold; });
}

}  // namespace mri
