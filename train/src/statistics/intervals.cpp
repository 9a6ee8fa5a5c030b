#include "train/src/statistics/intervals.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "train/src/statistics/calibration.h"

namespace mri {
namespace {

double sum_of_squares(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

}  // namespace

double effective_count(const std::vector<double>& weights) {
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  return sum > 0 ? sum * sum / sum_of_squares(weights) : 0;
}

double degrees_of_freedom(const std::vector<double>& variances) {
  return std::max(1.0, effective_count(variances) - 1 + 1e-9);
}

Estimate wilson(double share, double count, double z) {
  const double pull = z * z / count;
  const double reach = std::sqrt(pull * share * (1 - share) + pull * pull / 4);
  return {share, std::clamp((share + pull / 2 - reach) / (1 + pull), 0.0, share),
          std::clamp((share + pull / 2 + reach) / (1 + pull), share, 1.0)};
}

Estimate share_interval(double share, double count) {
  constexpr double few_events = 3.5;
  Estimate result = wilson(share, count);
  if (share * count < few_events) result.low = wilson(std::max(0.0, share - 0.5 / count), count).low;
  if ((1 - share) * count < few_events) result.high = wilson(std::min(1.0, share + 0.5 / count), count).high;
  return result;
}

Estimate on_logit_scale(double share, double reach) {
  if (!(reach > 0) || share <= 0 || share >= 1) return {share};
  const double scaled = reach / (share * (1 - share));
  return {share, sigmoid(logit_of(share) - scaled), sigmoid(logit_of(share) + scaled)};
}

double jackknife_variance(const std::vector<double>& shifts) {
  const auto count = static_cast<double>(shifts.size());
  return sum_of_squares(shifts) * (count - 1) / count;
}

Mean mean_over_patients(std::vector<PatientSum> patients) {
  std::erase_if(patients, [](const PatientSum& patient) { return patient.exams == 0; });
  PatientSum all;
  for (const PatientSum& patient : patients) all = {all.sum + patient.sum, all.exams + patient.exams};
  const double mean = all.sum / all.exams;
  std::vector<double> shifts, sizes, variances;
  for (const PatientSum& patient : patients) {
    shifts.push_back((all.sum - patient.sum) / (all.exams - patient.exams) - mean);
    sizes.push_back(patient.exams);
    variances.push_back(patient.exams * patient.exams);
  }
  return {mean, jackknife_variance(shifts), degrees_of_freedom(variances), all.exams, effective_count(sizes)};
}

// Korn and Graubard's effective count, which pays for a variance that few patients estimate.
Estimate share_over_patients(std::vector<PatientSum> patients, double widening) {
  const Mean share = mean_over_patients(std::move(patients));
  if (share.exams == 0) return {};
  double count = share.effective_patients;
  if (count < share.exams && share.variance > 0) {
    const double observed = std::min(share.exams, share.value * (1 - share.value) / share.variance);
    count = std::max(count, observed * std::pow(normal_quantile / student_quantile(share.degrees), 2));
  }
  return share_interval(share.value, count / widening);
}

}  // namespace mri
