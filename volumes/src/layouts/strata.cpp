#include "volumes/internal/layouts/strata.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mri {

Strata::Strata(const std::vector<Exam*>& exams, std::vector<std::string> labels, const std::vector<Outcome>& outcomes)
    : names_(std::move(labels)) {
  for (const Exam* exam : exams) members_[exam] = exam->labels;
  size_t first = 0;
  for (const Outcome& outcome : outcomes) {
    const size_t columns = outcome.columns.size();
    add_bands(exams, outcome.name(), first, columns);
    // An event may be too rare to fill a band of its own.
    for (size_t column = 1; column < columns; ++column) add_bands(exams, outcome.columns[column], first + column, 1);
    first += columns;
  }
}

// By the last column first, so that times are banded within events. Equal values stay together.
void Strata::add_bands(const std::vector<Exam*>& exams, const std::string& name, size_t first, size_t count) {
  constexpr size_t bands = 8;
  std::vector<std::pair<std::vector<double>, const Exam*>> known;
  for (const Exam* exam : exams) {
    members_[exam].resize(names_.size() + bands, NAN);
    std::vector<double> key;
    for (size_t column = count; column-- > 0;) key.push_back(exam->values.at(first + column));
    if (std::ranges::none_of(key, [](double value) { return std::isnan(value); })) known.emplace_back(key, exam);
  }
  std::ranges::sort(known);
  for (size_t place = 0, first_equal = 0; place < known.size(); ++place) {
    if (known[place].first != known[first_equal].first) first_equal = place;
    for (size_t band = 0; band < bands; ++band)
      members_[known[place].second][names_.size() + band] = band == first_equal * bands / known.size() ? 1 : 0;
  }
  for (size_t band = 0; band < bands; ++band) names_.push_back(fmt::format("{} {}", name, band));
}

std::array<int, 2> Strata::count_sides(const std::vector<Exam*>& exams, size_t stratum) const {
  std::array<int, 2> sides{};
  for (const Exam* exam : exams) {
    const float member = members_.at(exam)[stratum];
    sides[0] += is_negative(member) ? 1 : 0;
    sides[1] += is_positive(member) ? 1 : 0;
  }
  return sides;
}

}  // namespace mri
