#include <algorithm>
#include <cmath>

#include "mri/train/segment.h"
#include "train/src/statistics/intervals.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {

std::vector<ClassScore> score(const Segmentations& segmentations) {
  const std::vector<int> patient_of = number_patients(segmentations.exams);
  std::vector<ClassScore> scores;
  for (size_t number = 0; number < segmentations.classes.size(); ++number) {
    ClassScore& result = scores.emplace_back(segmentations.classes[number]);
    std::vector<PatientSum> patients(patient_of.size());
    for (size_t row = 0; row < segmentations.exams.size(); ++row) {
      const std::optional<double> dice = segmentations.dice[row][number];
      if (!dice) continue;
      patients[patient_of[row]].sum += *dice;
      ++patients[patient_of[row]].exams;
      ++result.exams;
    }
    if (result.exams == 0) continue;
    const Mean mean = mean_over_patients(std::move(patients));
    const double reach = student_quantile(mean.degrees) * std::sqrt(mean.variance);
    result.dice = {mean.value};
    if (!std::isnan(reach))
      result.dice = {mean.value, std::max(0.0, mean.value - reach), std::min(1.0, mean.value + reach)};
  }
  return scores;
}

}  // namespace mri
