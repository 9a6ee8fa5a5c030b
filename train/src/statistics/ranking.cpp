#include "train/src/statistics/ranking.h"

#include <algorithm>
#include <unordered_map>

namespace mri {

Ranking::Ranking(std::vector<Case> unsorted, bool pool) : cases(std::move(unsorted)) {
  std::unordered_map<int, int> numbers(cases.size());
  const int first_fold = cases.empty() ? 0 : cases.front().fold;
  for (Case& one : cases) {
    ++(one.positive ? positives : negatives);
    one.patient = numbers.try_emplace(one.patient, static_cast<int>(numbers.size())).first->second;
    cross_validated = cross_validated || one.fold != first_fold;
    if (pool) one.fold = 0;
  }
  patients = static_cast<int>(numbers.size());
  std::ranges::sort(cases, {}, [](const Case& one) { return std::pair(one.fold, one.score); });
}

std::vector<Cases> Ranking::folds() const {
  std::vector<Cases> result;
  for (auto first = cases.begin(); first != cases.end();) {
    const auto end = std::ranges::upper_bound(first, cases.end(), first->fold, {}, &Case::fold);
    result.emplace_back(first, end);
    first = end;
  }
  return result;
}

bool Ranking::has_pairs() const {
  return std::ranges::any_of(folds(), [](Cases fold) { return std::ranges::min(count_sides(fold)) > 0; });
}

std::vector<double> Ranking::exams_by_patient(bool positive) const {
  std::vector<double> exams(patients);
  for (const Case& one : cases) exams[one.patient] += one.positive == positive ? 1 : 0;
  return exams;
}

std::array<double, 2> count_sides(Cases cases) {
  const auto positives = static_cast<double>(std::ranges::count_if(cases, &Ranking::Case::positive));
  return {static_cast<double>(cases.size()) - positives, positives};
}

}  // namespace mri
