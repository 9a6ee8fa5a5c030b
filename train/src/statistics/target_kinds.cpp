#include "train/internal/statistics/target_kinds.h"

#include <fmt/format.h>

#include <cmath>

#include "volumes/internal/layouts/patients.h"

namespace mri {

Registry<TargetKind>& target_kinds() {
  static Registry<TargetKind> all("kind of target");
  return all;
}

Choices target_choices() {
  Choices choices;
  for (const TargetKind& kind : target_kinds().all())
    choices.targets.push_back({kind.name, kind.placeholder, kind.help});
  return choices;
}

std::vector<Outcome> outcomes_in(const DataOptions& options) {
  std::vector<Outcome> outcomes;
  for (const auto& [name, columns] : options.outcomes) {
    const TargetKind& kind = target_kinds().at(name);
    const auto each = std::ssize(kind.truth_columns);
    if (std::ssize(columns) % each != 0) throw Error(fmt::format("--{} takes {}.", name, kind.placeholder));
    for (auto first = columns.begin(); first != columns.end(); first += each)
      outcomes.push_back({name, {first, first + each}});
  }
  return outcomes;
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
  const std::vector<int> patients = number_patients(table.exams);
  std::vector<OutcomeCase> cases;
  for (const int row : rows) {
    if (std::optional<Numbers> truth = truth_of(table.exams[row], table.outcomes, outcome))
      cases.push_back(
          {std::move(*truth), table.predicted[row][outcome], patients[row], table.exams[row].fold.value_or(0)});
  }
  return cases;
}

}  // namespace mri
