#pragma once

// Intervals and tests that take the patient, and not the exam, as what was drawn at random.

#include <vector>

#include "base/internal/distributions.h"
#include "mri/train/score.h"

namespace mri {

inline constexpr double normal_quantile = 1.959963984540054;  // of 0.975
/// With fewer effective patients, no interval holds for every spread of scores.
inline constexpr double least_patients = 10;

/// Kish's count: how many patients of equal weight tell as much as patients with these weights. 0 for none.
double effective_count(const std::vector<double>& weights);

/// Satterthwaite's, for a variance to which each patient is expected to add so much.
double degrees_of_freedom(const std::vector<double>& variances);

/// Wilson's interval, which reaches `z` deviations from a share of `count` independent trials.
Estimate wilson(double share, double count, double z = normal_quantile);
/// Wilson's 95% interval, with a continuity correction at an end that is too near 0 or 1 to hold without.
Estimate share_interval(double share, double count);

/// The interval that reaches so far to each side of a share, measured on the logit scale.
Estimate on_logit_scale(double share, double reach);

/// The jackknife's variance, from how far a figure moves when each patient is left out.
double jackknife_variance(const std::vector<double>& shifts);

/// One patient's part in a mean.
struct PatientSum {
  double sum = 0;
  double exams = 0;
};

struct Mean {
  double value = 0;
  double variance = 0;  ///< NaN with one patient
  double degrees = 0;
  double exams = 0;
  double effective_patients = 0;
};

/// Over exams. Patients with none are passed over.
Mean mean_over_patients(std::vector<PatientSum> patients);

/// For sums of 0 and 1. Exams count as fewer where a patient's agree, but never as fewer than the effective patients.
/// The variance is multiplied by `widening`.
Estimate share_over_patients(std::vector<PatientSum> patients, double widening = 1);

}  // namespace mri
