#include "train/src/report/shift.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "train/src/report/outline.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

// A category that one cohort lacks has a share of 0 there, if that cohort has any of its kind.
std::optional<Characteristic> counterpart(const Characteristic& own, const std::vector<Characteristic>& others) {
  if (const auto same = std::ranges::find(others, own.name, &Characteristic::name); same != others.end()) return *same;
  const size_t colon = own.name.find(": ");
  const auto is_of_its_kind = [&](const Characteristic& other) {
    return other.name.starts_with(own.name.substr(0, colon + 2));
  };
  if (colon == std::string::npos || std::ranges::none_of(others, is_of_its_kind)) return std::nullopt;
  return Characteristic{own.name, true, 0, 0};
}

// Infinite where two constants differ.
double standardised_difference(const Characteristic& training, const Characteristic& tested) {
  const double gap = tested.mean - training.mean;
  // Sizes that differ only in their rounding.
  if (std::abs(gap) <= 1e-3 * std::abs(training.mean)) return 0;
  return gap / std::sqrt((std::pow(training.deviation, 2) + std::pow(tested.deviation, 2)) / 2);
}

}  // namespace

std::string in_words(const Characteristic& own) {
  if (own.is_share) return fmt::format("{:.0f}%", 100 * own.mean);
  return fmt::format("{} ({})", rounded({own.mean}),
                     rounded({own.deviation > 1e-4 * std::abs(own.mean) ? own.deviation : 0}));
}

Section shift_section(const std::vector<Characteristic>& training, const std::vector<Characteristic>& tested) {
  constexpr double large = 0.5;
  constexpr size_t most_named = 4;
  Section own{section::shift, "Against the training exams"};
  std::vector<Characteristic> all = training;
  for (const Characteristic& one : tested) {
    if (std::ranges::count(all, one.name, &Characteristic::name) == 0) all.push_back(one);
  }
  std::vector<TableRow> rows;
  std::multimap<double, std::string, std::greater<>> differing;
  for (const Characteristic& one : all) {
    const std::optional<Characteristic> before = counterpart(one, training), now = counterpart(one, tested);
    if (!before || !now) continue;
    const double gap = standardised_difference(*before, *now);
    rows.push_back(
        {one.name, in_words(*before), in_words(*now), std::isinf(gap) ? "no overlap" : fmt::format("{:.2f}", gap)});
    if (std::abs(gap) >= large) differing.emplace(std::abs(gap), fmt::format("\u201c{}\u201d", one.name));
  }
  Cells names;
  for (const auto& [gap, name] : differing) {
    if (names.size() < most_named) names.push_back(name);
  }
  own.paragraphs = {names.empty() ? "In none of these do they differ by half a standard deviation or more."
                                  : fmt::format("They differ most in {}.", listed(names))};
  own.tables.push_back(
      table_of("shift", "", {"Characteristic", "Training", "These exams", "Standardised difference"}, rows,
               "Shares, or means with their standard deviations. The difference is in pooled standard deviations."));
  return own;
}

}  // namespace mri
