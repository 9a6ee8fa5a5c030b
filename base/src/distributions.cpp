#include "base/internal/distributions.h"

#include <algorithm>
#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/hypergeometric.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace mri {
namespace {

namespace math = boost::math;
namespace policies = math::policies;

// Too few exams leave a figure empty, and stop nothing.
using Lenient = policies::policy<policies::domain_error<policies::ignore_error>,
                                 policies::overflow_error<policies::ignore_error>, policies::promote_double<false>>;
using Student = math::students_t_distribution<double, Lenient>;

}  // namespace

double normal_cdf(double z) { return math::cdf(math::normal_distribution<double, Lenient>(), z); }

double normal_p(double z) { return 2 * normal_cdf(-std::abs(z)); }

double chi_squared_p(double value, double degrees) {
  if (std::isinf(value)) return 0;
  return math::cdf(math::complement(math::chi_squared_distribution<double, Lenient>(degrees), value));
}

double student_p(double t, double degrees) { return 2 * math::cdf(Student(std::floor(degrees)), -std::abs(t)); }

double student_quantile(double degrees) { return math::quantile(Student(std::floor(degrees)), 0.975); }

double hypergeometric_tail(int64_t hits, int64_t drawn, int64_t marked, int64_t all) {
  if (hits <= std::max<int64_t>(0, drawn + marked - all)) return 1;
  if (hits > std::min(drawn, marked)) return 0;
  const math::hypergeometric_distribution<double, Lenient> counts(marked, drawn, all);
  return math::cdf(math::complement(counts, static_cast<double>(hits - 1)));
}

double log_choose(double n, double k) {
  return math::lgamma(n + 1, Lenient()) - math::lgamma(k + 1, Lenient()) - math::lgamma(n - k + 1, Lenient());
}

}  // namespace mri
