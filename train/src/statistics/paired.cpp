#include "train/src/statistics/paired.h"

#include <algorithm>
#include <numeric>

#include "train/src/statistics/intervals.h"

namespace mri {

double degrees_for(const Numbers& exams_by_patient) {
  Numbers variances = exams_by_patient;
  for (double& variance : variances) variance *= variance;
  return degrees_of_freedom(variances);
}

double degrees_for(const std::vector<OutcomeCase>& cases) {
  Numbers exams(count_patients(cases));
  for (const OutcomeCase& one : cases) ++exams[one.patient];
  return degrees_for(exams);
}

double reach_of(const Jackknife& figure, double degrees) {
  if (figure.shifts.size() < 2) return NAN;
  return student_quantile(degrees) * std::sqrt(jackknife_variance(figure.shifts) * figure.widening);
}

void test_difference(const Jackknife& ours, const Jackknife& other, double degrees, FigureDifference& result) {
  if (std::isnan(ours.value) || std::isnan(other.value)) return;
  Jackknife difference{ours.value - other.value, ours.shifts, std::midpoint(ours.widening, other.widening)};
  std::ranges::transform(ours.shifts, other.shifts, difference.shifts.begin(), std::minus{});
  result.ours = ours.value;
  result.other = other.value;
  result.difference = {difference.value};
  if (const double reach = reach_of(difference, degrees); reach > 0) {
    result.difference = {difference.value, difference.value - reach, difference.value + reach};
    result.p_value = student_p(difference.value / reach * student_quantile(degrees), degrees);
  } else if (reach == 0 && difference.value == 0) {
    result.p_value = 1;
  }
}

}  // namespace mri
