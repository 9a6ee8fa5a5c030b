#pragma once

// Intervals and paired tests for any figure that has a jackknife.

#include "train/internal/statistics/target_kinds.h"

namespace mri {

/// Student's, for patients with these counts of exams.
double degrees_for(const Numbers& exams_by_patient);
double degrees_for(const std::vector<OutcomeCase>& cases);

/// How far the 95% interval reaches to each side. NaN if that cannot be told.
double reach_of(const Jackknife& figure, double degrees);

/// Sets the figures of `result` from two models' on the same patients.
void test_difference(const Jackknife& ours, const Jackknife& other, double degrees, FigureDifference& result);

}  // namespace mri
