#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "mri/base/error.h"
#include "train/src/statistics/auc.h"
#include "train/src/statistics/scored_table.h"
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

void add_row(Predictions& to, Exam exam, const Predictions& from, size_t row, const std::vector<size_t>& labels) {
  exam.labels = picked(from.exams[row].labels, labels);
  to.exams.push_back(std::move(exam));
  to.logits.push_back(picked(from.logits[row], labels));
  to.probabilities.push_back(picked(from.probabilities[row], labels));
}

void check_truths(const Exam& ours, const Exam& other, const std::vector<std::string>& labels) {
  for (size_t label = 0; label < labels.size(); ++label) {
    const float one = ours.labels[label];
    const float two = other.labels[label];
    if (is_positive(one) == is_positive(two) && is_negative(one) == is_negative(two)) continue;
    throw Error(fmt::format("The tables disagree about exam {}: {}_true is {} in one and {} in the other.",
                            shown(ours.id), labels[label], one, two));
  }
}

std::string_view without_zeros(std::string_view id) {
  return is_digits(id) ? id.substr(std::min(id.find_first_not_of('0'), id.size() - 1)) : id;
}

bool needs_its_zeros(const Predictions& table) {
  std::unordered_set<std::string_view> seen(table.exams.size());
  return !std::ranges::all_of(table.exams,
                              [&](const Exam& exam) { return seen.insert(without_zeros(exam.id)).second; });
}

}  // namespace

Comparison compare(const Predictions& ours, const Predictions& other) {
  std::vector<size_t> our_labels;
  std::vector<size_t> other_labels;
  for (size_t label = 0; label < ours.labels.size(); ++label) {
    if (const std::optional<size_t> place = find_name(other.labels, ours.labels[label])) {
      our_labels.push_back(label);
      other_labels.push_back(*place);
    }
  }
  if (our_labels.empty()) {
    throw Error(fmt::format("The tables share no label: one has {}, and the other {}.", fmt::join(ours.labels, ", "),
                            fmt::join(other.labels, ", ")));
  }
  Comparison result{{.labels = picked(ours.labels, our_labels),
                     .groups = ours.groups,
                     .caveats = ours.caveats,
                     .targets = ours.targets,
                     .notes = ours.notes}};
  for (const std::string& caveat : other.caveats) result.shared.caveats.push_back("Of the other table: " + caveat);
  if (!ours.rules.empty()) result.shared.rules = picked(ours.rules, our_labels);
  if (!ours.thresholds.empty()) result.shared.thresholds = picked(ours.thresholds, our_labels);
  Predictions paired{.labels = picked(other.labels, other_labels), .targets = other.targets};

  // A spreadsheet saves 0007 as 7.
  const bool exact = needs_its_zeros(ours) || needs_its_zeros(other);
  const auto key_of = [&](const Exam& exam) { return exact ? std::string_view(exam.id) : without_zeros(exam.id); };
  bool zeros_differ = false;
  std::unordered_map<std::string_view, size_t> unpaired(other.exams.size());
  for (size_t row = 0; row < other.exams.size(); ++row) unpaired.emplace(key_of(other.exams[row]), row);
  for (size_t row = 0; row < ours.exams.size(); ++row) {
    Exam exam = ours.exams[row];
    const auto match = unpaired.extract(key_of(exam));
    if (match.empty()) {
      result.only_ours.push_back(exam.id);
      continue;
    }
    zeros_differ = zeros_differ || exam.id != other.exams[match.mapped()].id;
    // Either table may be the one that names patients.
    if (exam.patient == exam.id) exam.patient = other.exams[match.mapped()].patient;
    add_row(paired, exam, other, match.mapped(), other_labels);
    paired.exams.back().fold = other.exams[match.mapped()].fold;
    add_row(result.shared, std::move(exam), ours, row, our_labels);
    check_truths(result.shared.exams.back(), paired.exams.back(), paired.labels);
  }
  for (const Exam& exam : other.exams) {
    if (unpaired.contains(key_of(exam))) result.only_other.push_back(exam.id);
  }
  if (zeros_differ) result.shared.caveats.emplace_back("Ids that differ only in their leading zeros were paired.");
  if (paired.exams.empty()) {
    throw Error(fmt::format("The tables share no id. One begins with {}, and the other with {}.",
                            shown(ours.exams.at(0).id), shown(other.exams.at(0).id)));
  }
  const ScoredTable first(result.shared);
  const ScoredTable second(paired);
  for (size_t label = 0; label < paired.labels.size(); ++label) {
    const Ranking ranking = first.ranking(label);
    result.labels.push_back(ranking.has_pairs() ? test_aucs(ranking, second.ranking(label)) : Difference{});
    result.labels.back().label = result.shared.labels[label];
  }
  return result;
}

}  // namespace mri
