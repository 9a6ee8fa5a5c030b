#include "train/src/statistics/conformal.h"

#include <algorithm>
#include <map>

#include "train/src/statistics/scored_table.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

// With fewer, the interval would rest on the one largest error.
constexpr size_t least_peers = 19;

// The quantile that holds the level for any spread, without the errors in `own`. Both are sorted. NaN if no error is
// high enough in rank, as with fewer than nine.
double radius_from(const Numbers& errors, const Numbers& own = {}) {
  const size_t count = errors.size() - own.size();
  auto rank = static_cast<size_t>(std::ceil(conformal_level * static_cast<double>(count + 1) - 1e-9));
  if (rank > count) return NAN;
  for (const double left_out : own) rank += left_out <= errors[rank - 1] ? 1 : 0;
  return errors[rank - 1];
}

void set_interval(Numbers& predicted, double radius) {
  const double floor = predicted.at(1), low = predicted[0] - radius;
  predicted.at(1) = low < floor ? floor : low;
  predicted.at(2) = predicted[0] + radius;
}

bool has_interval(const Outcome& outcome) { return target_kinds().at(outcome.kind).has_interval; }

// With their rows, from the least up.
std::vector<std::pair<double, int>> errors_of(const Predictions& table, size_t outcome) {
  std::vector<std::pair<double, int>> errors;
  for (const int row : every_row(table)) {
    if (const std::optional<Numbers> truth = truth_of(table.exams[row], table.outcomes, outcome))
      errors.emplace_back(std::abs(table.predicted[row][outcome][0] - truth->front()), row);
  }
  std::ranges::sort(errors);
  return errors;
}

}  // namespace

std::vector<Numbers> absolute_errors(const Predictions& table) {
  std::vector<Numbers> errors(table.outcomes.size());
  for (size_t outcome = 0; outcome < errors.size(); ++outcome) {
    if (!has_interval(table.outcomes[outcome])) continue;
    for (const auto& [error, row] : errors_of(table, outcome)) errors[outcome].push_back(error);
  }
  return errors;
}

void add_intervals_from_peers(Predictions& table) {
  const std::vector<int> patients = number_patients(table.exams);
  for (size_t outcome = 0; outcome < table.outcomes.size(); ++outcome) {
    if (!has_interval(table.outcomes[outcome])) continue;
    Numbers all;
    std::map<std::optional<int>, Numbers> by_fold;
    std::vector<Numbers> by_patient(patients.size());
    for (const auto& [error, row] : errors_of(table, outcome)) {
      for (Numbers* errors : {&all, &by_fold[table.exams[row].fold], &by_patient[patients[row]]})
        errors->push_back(error);
    }
    for (const int row : every_row(table)) {
      const Numbers& own = by_patient[patients[row]];
      const Numbers& fold = by_fold[table.exams[row].fold];
      set_interval(table.predicted[row][outcome],
                   radius_from(fold.size() >= own.size() + least_peers ? fold : all, own));
    }
  }
}

void add_intervals(Predictions& table, std::vector<Numbers> errors) {
  for (size_t outcome = 0; outcome < table.outcomes.size(); ++outcome) {
    if (!has_interval(table.outcomes[outcome])) continue;
    std::ranges::sort(errors.at(outcome));
    for (std::vector<Numbers>& predicted : table.predicted)
      set_interval(predicted[outcome], radius_from(errors[outcome]));
  }
}

}  // namespace mri
