#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "mri/base/error.h"
#include "train/src/statistics/auc.h"
#include "train/src/statistics/figures.h"
#include "train/src/statistics/paired.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

template <class T>
std::vector<T> picked(const std::vector<T>& values, const std::vector<size_t>& places) {
  std::vector<T> result;
  result.reserve(places.size());
  for (const size_t place : places) result.push_back(values.at(place));
  return result;
}

// Where one table has what both have.
struct Places {
  std::vector<size_t> labels = {}, outcomes = {};
};

std::array<Places, 2> shared_places(const Predictions& ours, const Predictions& other) {
  std::array<Places, 2> places;
  for (size_t label = 0; label < ours.labels.size(); ++label) {
    if (const std::optional<size_t> place = find_name(other.labels, ours.labels[label])) {
      places[0].labels.push_back(label);
      places[1].labels.push_back(*place);
    }
  }
  for (size_t outcome = 0; outcome < ours.outcomes.size(); ++outcome) {
    const std::optional<size_t> place = find_name(outcome_names(other), ours.outcomes[outcome].name());
    if (!place || other.outcomes[*place].kind != ours.outcomes[outcome].kind) continue;
    places[0].outcomes.push_back(outcome);
    places[1].outcomes.push_back(*place);
  }
  if (!places[0].labels.empty() || !places[0].outcomes.empty()) return places;
  const auto names_in = [](const Predictions& table) {
    std::vector<std::string> names = table.labels;
    for (const Outcome& outcome : table.outcomes) names.push_back(fmt::format("{} ({})", outcome.name(), outcome.kind));
    return fmt::to_string(fmt::join(names, ", "));
  };
  throw Error(fmt::format("The tables share no label: one has {}, and the other {}.", names_in(ours), names_in(other)));
}

void add_row(Predictions& to, Exam exam, const Predictions& from, size_t row, const Places& places) {
  exam.labels = picked(from.exams[row].labels, places.labels);
  exam.values.clear();
  for (const size_t outcome : places.outcomes) {
    const Numbers unknown(from.outcomes[outcome].columns.size(), NAN);
    std::ranges::copy(truth_of(from.exams[row], from.outcomes, outcome).value_or(unknown),
                      std::back_inserter(exam.values));
  }
  to.exams.push_back(std::move(exam));
  to.logits.push_back(places.labels.empty() ? Numbers() : picked(from.logits.at(row), places.labels));
  to.probabilities.push_back(places.labels.empty() ? Numbers() : picked(from.probabilities.at(row), places.labels));
  if (!places.outcomes.empty()) to.predicted.push_back(picked(from.predicted.at(row), places.outcomes));
}

void check_truths(const Exam& ours, const Exam& other, const Predictions& table) {
  const auto refuse = [&](const std::string& column, auto one, auto two) {
    throw Error(fmt::format("The tables disagree about exam {}: {} is {} in one and {} in the other.", shown(ours.id),
                            column, one, two));
  };
  for (size_t label = 0; label < table.labels.size(); ++label) {
    const float one = ours.labels[label], two = other.labels[label];
    if (is_positive(one) != is_positive(two) || is_negative(one) != is_negative(two))
      refuse(table.labels[label] + "_true", one, two);
  }
  size_t value = 0;
  for (const Outcome& outcome : table.outcomes) {
    for (const std::string& suffix : target_kinds().at(outcome.kind).truth_columns) {
      const double one = ours.values[value], two = other.values[value];
      ++value;
      // Another tool may have held it in a float.
      if (std::isnan(one) != std::isnan(two) || std::abs(one - two) > 1e-5 * std::abs(one))
        refuse(outcome.name() + suffix, one, two);
    }
  }
}

FigureDifference compare_outcomes(const Predictions& ours, const Predictions& other, size_t outcome) {
  const TargetKind& kind = target_kinds().at(ours.outcomes[outcome].kind);
  FigureDifference result{ours.outcomes[outcome].name(), name_key(kind.metric), kind.higher_is_better};
  const std::vector<OutcomeCase> cases = outcome_cases(ours, outcome, every_row(ours));
  test_difference(kind.headline(cases), kind.headline(outcome_cases(other, outcome, every_row(other))),
                  degrees_for(cases), result);
  return result;
}

bool needs_its_zeros(const std::vector<Exam>& exams) {
  std::unordered_set<std::string_view> seen(exams.size());
  return !std::ranges::all_of(exams, [&](const Exam& exam) { return seen.insert(without_zeros(exam.id)).second; });
}

}  // namespace

PairedRows pair_by_id(const std::vector<Exam>& ours, const std::vector<Exam>& other) {
  // A spreadsheet saves 0007 as 7.
  const bool exact = needs_its_zeros(ours) || needs_its_zeros(other);
  const auto key_of = [&](const Exam& exam) { return exact ? std::string_view(exam.id) : without_zeros(exam.id); };
  std::unordered_map<std::string_view, size_t> unpaired(other.size());
  for (size_t row = 0; row < other.size(); ++row) unpaired.emplace(key_of(other[row]), row);
  PairedRows pairs;
  for (size_t row = 0; row < ours.size(); ++row) {
    const auto match = unpaired.extract(key_of(ours[row]));
    if (match.empty()) {
      pairs.only_ours.push_back(ours[row].id);
      continue;
    }
    pairs.zeros_differ = pairs.zeros_differ || ours[row].id != other[match.mapped()].id;
    pairs.ours.push_back(row);
    pairs.other.push_back(match.mapped());
  }
  for (const Exam& exam : other) {
    if (unpaired.contains(key_of(exam))) pairs.only_other.push_back(exam.id);
  }
  if (pairs.ours.empty()) {
    throw Error(fmt::format("The tables share no id. One begins with {}, and the other with {}.", shown(ours.at(0).id),
                            shown(other.at(0).id)));
  }
  return pairs;
}

std::vector<std::string> PairedRows::caveats_with(std::vector<std::string> of_ours,
                                                  const std::vector<std::string>& of_other) const {
  for (const std::string& caveat : of_other) of_ours.push_back("Of the other table: " + caveat);
  if (zeros_differ) of_ours.emplace_back("Ids that differ only in their leading zeros were paired.");
  return of_ours;
}

Comparison compare(const Predictions& ours, const Predictions& other) {
  const auto [our_places, other_places] = shared_places(ours, other);
  const PairedRows pairs = pair_by_id(ours.exams, other.exams);
  const std::vector<size_t>& our_labels = our_places.labels;
  Comparison result{{.labels = picked(ours.labels, our_labels),
                     .groups = ours.groups,
                     .caveats = pairs.caveats_with(ours.caveats, other.caveats),
                     .targets = ours.targets,
                     .notes = ours.notes,
                     .outcomes = picked(ours.outcomes, our_places.outcomes),
                     .from_validation = ours.from_validation}};
  result.only_ours = pairs.only_ours;
  result.only_other = pairs.only_other;
  if (!ours.rules.empty()) result.shared.rules = picked(ours.rules, our_labels);
  if (!ours.thresholds.empty()) result.shared.thresholds = picked(ours.thresholds, our_labels);
  Predictions paired{.labels = picked(other.labels, other_places.labels),
                     .targets = other.targets,
                     .notes = other.notes,
                     .outcomes = picked(other.outcomes, other_places.outcomes),
                     .from_validation = other.from_validation};

  for (size_t pair = 0; pair < pairs.ours.size(); ++pair) {
    Exam exam = ours.exams[pairs.ours[pair]];
    const Exam& match = other.exams[pairs.other[pair]];
    // Either table may be the one that names patients.
    if (exam.patient == exam.id) exam.patient = match.patient;
    add_row(paired, exam, other, pairs.other[pair], other_places);
    paired.exams.back().id = match.id;
    paired.exams.back().fold = match.fold;
    add_row(result.shared, std::move(exam), ours, pairs.ours[pair], our_places);
    check_truths(result.shared.exams.back(), paired.exams.back(), paired);
  }

  const ScoredTable first(result.shared);
  const ScoredTable second(paired);
  for (size_t label = 0; label < paired.labels.size(); ++label) {
    const Ranking ranking = first.ranking(label);
    result.labels.push_back(ranking.has_pairs() ? test_aucs(ranking, second.ranking(label)) : Difference{});
    result.labels.back().label = result.shared.labels[label];
  }
  for (size_t target = 0; target < first.classes().size(); ++target)
    result.figures.push_back(compare_kappas(first, second, target));
  for (size_t outcome = 0; outcome < paired.outcomes.size(); ++outcome)
    result.figures.push_back(compare_outcomes(result.shared, paired, outcome));
  return result;
}

}  // namespace mri
