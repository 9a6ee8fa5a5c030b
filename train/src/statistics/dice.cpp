#include <algorithm>
#include <cmath>
#include <map>

#include "mri/train/segment.h"
#include "train/src/statistics/ranking.h"

namespace mri {

std::vector<ClassScore> score(const Segmentations& segmentations) {
  std::vector<ClassScore> scores;
  for (size_t number = 0; number < segmentations.classes.size(); ++number) {
    ClassScore& result = scores.emplace_back(segmentations.classes[number]);
    std::map<std::string_view, std::array<double, 2>> by_patient;
    double sum = 0;
    for (size_t row = 0; row < segmentations.exams.size(); ++row) {
      const std::optional<double> dice = segmentations.dice[row][number];
      if (!dice) continue;
      auto& [own_sum, own_exams] = by_patient[segmentations.exams[row].patient];
      own_sum += *dice;
      ++own_exams;
      sum += *dice;
      ++result.exams;
    }
    if (result.exams == 0) continue;
    const double mean = sum / result.exams;
    result.dice = {mean};
    const auto patients = static_cast<double>(by_patient.size());
    if (patients < 2) continue;
    double spread = 0;
    for (const auto& [patient, own] : by_patient) spread += std::pow(own[0] - mean * own[1], 2);
    const double reach = normal_quantile * std::sqrt(spread * patients / (patients - 1)) / result.exams;
    result.dice = {mean, std::max(0.0, mean - reach), std::min(1.0, mean + reach)};
  }
  return scores;
}

}  // namespace mri
