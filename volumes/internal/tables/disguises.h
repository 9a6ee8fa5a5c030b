#pragma once

// Numbers that are no amounts: codes for a missing value, and dates.

#include "volumes/internal/tables/numbers.h"

namespace mri {

/// The values, such as -9999 or 999, that are usual codes for a missing value and lie far outside all others. NaN is
/// passed over.
std::vector<double> find_missing_codes(const std::vector<double>& values);

/// Throws if the column holds dates such as 20200311. As times, years and a spreadsheet's serial days are refused too.
void refuse_dates(const Table& table, const NumberColumn& column, bool holds_times);

}  // namespace mri
