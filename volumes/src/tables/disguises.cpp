#include "volumes/internal/tables/disguises.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// Fewer say nothing of what is usual in a column.
constexpr size_t least_to_compare = 5;

// Such as 99, 999.9, 888, 9998, -1 and -9.
bool is_usual_code(double value) {
  std::string digits = fmt::to_string(std::abs(value));
  if (std::abs(value) < 10) return value == 9 || value == -1 || value == -7 || value == -8 || value == -9;
  if (digits.find_first_not_of("9.") == std::string::npos) return true;
  if (digits.size() > 2 && digits.front() == '9' && digits.back() >= '6') digits.back() = '9';
  return digits.front() >= '7' && digits.find_first_not_of(digits.front()) == std::string::npos;
}

// The other values run from `low` to `high`. A long tail reaches far, but seldom twice to the same value.
bool stands_apart(double code, int count, double low, double high) {
  const double reach = std::max(std::abs(low), std::abs(high));
  if (code == -1) return (low > 0 && high >= 10) || (low >= 0 && count > 1 && high >= 10);
  if (code < 0 && low >= 0) return true;
  if (std::abs(code) < 10) return count > 1 && std::abs(code) > 2 * reach;
  return std::abs(code) >= (count == 1 ? 3 : std::abs(code) < 100 ? 2 : 1.5) * reach;
}

bool is_day_of(int64_t year, int64_t month, int64_t day) {
  return year >= 1900 && year <= 2100 && month >= 1 && month <= 12 && day >= 1 && day <= 31;
}

// As 20200311, with or without a time of day, or as 11032020 or 3112020.
bool is_written_date(double value) {
  if (value < 1e6 || value > 3e13) return false;
  const auto number = static_cast<int64_t>(value > 1e13 ? value / 1e6 : value > 1e11 ? value / 1e4 : value);
  if (value < 1e11 && value != std::floor(value)) return false;
  const int64_t front = number / 1'000'000, middle = number / 10'000 % 100;
  return is_day_of(number / 10'000, number / 100 % 100, number % 100) || is_day_of(number % 10'000, front, middle) ||
         is_day_of(number % 10'000, middle, front);
}

// As 2020-03-11 or 11/03/2020, with anything after it.
bool is_date_in_parts(std::string_view cell) {
  const size_t mark = cell.find_first_not_of("0123456789");
  if (mark == 0 || mark > 4 || std::string_view("-/.").find(cell[mark]) == std::string_view::npos) return false;
  const std::string_view date = cell.substr(0, cell.find_first_not_of(fmt::format("0123456789{}", cell[mark])));
  return std::ranges::count(date, cell[mark]) == 2 && date.size() >= 6 && date.size() <= 10 &&
         (mark == 4 || date.size() - date.rfind(cell[mark]) == 5 || cell[mark] == '/');
}

// Follow-up has short times among its long ones, so it never lies wholly in one of these ranges.
bool are_points_in_time(const std::vector<double>& times) {
  const auto all_within = [&](double low, double high) {
    return std::ranges::all_of(times, [&](double time) { return time >= low && time <= high; });
  };
  const auto is_short_date = [](double time) {
    const auto number = static_cast<int64_t>(time);
    return time == std::floor(time) && (is_day_of(2000, number / 100 % 100, number % 100) ||  // 200311
                                        is_day_of(number / 100, number % 100, 1));            // 202003
  };
  const bool years = all_within(1950, 2100), serial_days = all_within(29'000, 55'000);
  const bool unix_seconds = all_within(6e8, 2.2e9);
  return years || serial_days || unix_seconds || (all_within(1e4, 1e6) && std::ranges::all_of(times, is_short_date));
}

}  // namespace

std::vector<double> find_missing_codes(const std::vector<double>& values) {
  std::map<std::pair<double, double>, int> suspects;  // the smallest first, since each that passes widens the range
  double low = INFINITY, high = -INFINITY;
  size_t others = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    if (is_usual_code(value)) {
      ++suspects[{std::abs(value), value}];
      continue;
    }
    low = std::min(low, value);
    high = std::max(high, value);
    ++others;
  }
  std::vector<double> codes;
  if (others < least_to_compare || low == high) return codes;
  for (const auto& [suspect, count] : suspects) {
    const double value = suspect.second;
    if (stands_apart(value, count, low, high)) {
      codes.push_back(value);
    } else {
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  return codes;
}

void refuse_dates(const Table& table, const NumberColumn& column, bool holds_times) {
  std::vector<double> dates, others;
  for (const double value : column.values) {
    if (!std::isnan(value)) (is_written_date(value) ? dates : others).push_back(value);
  }
  // One large amount in thirty reads as a date by chance, but not many, and not beside far smaller ones.
  const bool mostly = dates.size() >= 3 && dates.size() > 2 * others.size();
  const bool stray =
      !dates.empty() && others.size() >= least_to_compare && std::ranges::min(dates) > 100 * std::ranges::max(others);
  const bool points = holds_times && dates.empty() && others.size() >= least_to_compare && are_points_in_time(others);
  const auto in_parts = static_cast<size_t>(std::ranges::count_if(column.cells, is_date_in_parts));
  const auto empty = static_cast<size_t>(std::ranges::count(column.cells, ""));
  const bool as_text = 2 * in_parts > column.cells.size() - empty;
  if (!mostly && !stray && !points && !as_text) return;
  const std::string example = as_text ? *std::ranges::find_if(column.cells, is_date_in_parts)
                                      : fmt::to_string(points ? others.front() : dates.front());
  throw Error(fmt::format("{}: column {} holds what look like dates, such as {}. {}", table.file().string(),
                          shown(column.name), example,
                          holds_times ? "Give the time from the scan to the event or the end of follow-up, as in days."
                                      : "Give an amount instead, such as an age or the days since a first date."));
}

}  // namespace mri
