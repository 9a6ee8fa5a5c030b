#pragma once

// The distributions behind p-values and intervals. A value outside a distribution's domain gives NaN.

#include <cstdint>

namespace mri {

/// The chance that a standard normal value lies below `z`.
double normal_cdf(double z);
/// The two-sided p-value of a standard normal value.
double normal_p(double z);
/// The chance of a larger value.
double chi_squared_p(double value, double degrees);

/// The two-sided p-value of Student's t, whose degrees of freedom are rounded down and may be infinite.
double student_p(double t, double degrees);
/// The t whose p-value is 0.05.
double student_quantile(double degrees);

/// The chance of `hits` or more among `drawn` of `all` things, of which `marked` are hits.
double hypergeometric_tail(int64_t hits, int64_t drawn, int64_t marked, int64_t all);

/// The logarithm of n choose k.
double log_choose(double n, double k);

}  // namespace mri
