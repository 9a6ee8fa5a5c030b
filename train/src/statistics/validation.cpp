
#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "mri/base/error.h"
#include "train/internal/statistics/thresholds.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// `places` gives each of the table's labels its place in `validation`.
std::optional<std::string> overlap_of(const Predictions& table, const Predictions& validation,
                                      const std::vector<size_t>& places) {
  std::unordered_map<std::string, size_t> rows;
  std::unordered_set<std::string> patients;
  for (size_t row = 0; row < validation.exams.size(); ++row) {
    const Exam& exam = validation.exams[row];
    rows.emplace(patient_key(exam.id), row);
    if (exam.patient != exam.id) patients.insert(patient_key(exam.patient));
  }
  int same_id = 0, same_truth = 0, same_patient = 0;
  for (const Exam& exam : table.exams) {
    same_patient += patients.contains(patient_key(exam.patient)) ? 1 : 0;
    const auto match = rows.find(patient_key(exam.id));
    if (match == rows.end()) continue;
    bool agrees = true;
    for (size_t label = 0; label < places.size(); ++label)
      agrees &= is_positive(exam.labels[label]) == is_positive(validation.exams[match->second].labels[places[label]]);
    ++same_id;
    same_truth += agrees ? 1 : 0;
  }
  // Two tables that each count their rows from 1 share ids, but then many truths differ.
  if (same_truth < 0.95 * same_id) return std::nullopt;
  if (same_id > 0) return fmt::format("{} of these same exams", same_id);
  if (same_patient > 0) return fmt::format("the patients of {} of these exams", same_patient);
  return std::nullopt;
}

}  // namespace

void take_thresholds(Predictions& table, Predictions validation, const ThresholdOptions& options,
                     const std::string& name) {
  const auto rules = parse_rules(options, table.labels);
  const auto is_fixed = [](const auto& rule) { return rule && rule->kind == ThresholdRule::Kind::fixed; };
  if (std::ranges::all_of(rules, is_fixed)) throw Error("Give --threshold or --validation, not both.");
  std::vector<size_t> places;
  validation.rules.resize(validation.labels.size());
  for (size_t label = 0; label < rules.size(); ++label) {
    const std::optional<size_t> place = find_name(validation.labels, table.labels[label]);
    if (!place) throw Error(fmt::format("{} has no label {}.", name, shown(table.labels[label])));
    places.push_back(*place);
    ThresholdRule& rule = validation.rules[*place];
    // A threshold that the table merely records was not chosen on it.
    rule = rules[label].value_or(rule.kind == ThresholdRule::Kind::fixed ? ThresholdRule{} : rule);
  }
  const auto chosen = choose_thresholds(validation);
  table.thresholds.clear();
  for (const size_t place : places) table.thresholds.push_back(chosen[place]);
  if (const std::optional<std::string> overlap = overlap_of(table, validation, places)) {
    table.caveats.push_back(fmt::format(
        "--validation {} holds {}, so its thresholds flatter sensitivity, specificity, PPV and NPV.", name, *overlap));
  }
}

}  // namespace mri
