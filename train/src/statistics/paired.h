#pragma once

// Intervals and paired tests for any figure that has a jackknife.

#include "mri/train/target_kinds.h"

namespace mri {

/// Where two tables have the same exams.
struct PairedRows {
  std::vector<size_t> ours, other;
  std::vector<std::string> only_ours, only_other;  ///< ids
  bool zeros_differ = false;

  /// The caveats of both tables, and of the pairing.
  [[nodiscard]] std::vector<std::string> caveats_with(std::vector<std::string> of_ours,
                                                      const std::vector<std::string>& of_other) const;
};

/// Throws if they share none.
PairedRows pair_by_id(const std::vector<Exam>& ours, const std::vector<Exam>& other);

/// Student's, for patients with these counts of exams.
double degrees_for(const Numbers& exams_by_patient);
double degrees_for(const std::vector<OutcomeCase>& cases);

/// How far the 95% interval reaches to each side. NaN if that cannot be told.
double reach_of(const Jackknife& figure, double degrees);

/// Sets the figures of `result` from two models' on the same patients.
void test_difference(const Jackknife& ours, const Jackknife& other, double degrees, FigureDifference& result);

}  // namespace mri
