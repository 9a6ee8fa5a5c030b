#include "train/internal/statistics/thresholds.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mri/base/error.h"
#include "train/src/statistics/class_labels.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using Kind = ThresholdRule::Kind;

// What calling every exam from `threshold` up positive gives.
struct Cut {
  double threshold;
  double true_positives;
  double false_positives;
};

// From calling none positive to calling all. Each lies halfway between two probabilities, so that rounding in a later
// prediction moves no exam across it.
std::vector<Cut> cuts_of(std::vector<std::pair<double, bool>> cases) {
  std::ranges::sort(cases, std::greater{});
  std::vector<Cut> cuts;
  Cut cut{};
  for (size_t i = 0; i < cases.size(); ++i) {
    const double below = cases[i].first;
    const double above = i == 0 ? 1 : cases[i - 1].first;
    cut.threshold = std::max(std::midpoint(above, below), std::nextafter(below, 2.0));
    if (i == 0 || below < above) cuts.push_back(cut);
    ++(cases[i].second ? cut.true_positives : cut.false_positives);
  }
  cuts.push_back({0, cut.true_positives, cut.false_positives});
  return cuts;
}

std::optional<double> apply_rule(const ThresholdRule& rule, const std::vector<Cut>& cuts) {
  constexpr double rounding = 1e-9;
  const double positives = cuts.back().true_positives;
  const double negatives = cuts.back().false_positives;
  if ((positives == 0 && rule.kind != Kind::specificity) || (negatives == 0 && rule.kind != Kind::sensitivity))
    return std::nullopt;
  if (rule.kind == Kind::sensitivity) {
    const auto reaches = [&](const Cut& cut) { return cut.true_positives / positives >= rule.value - rounding; };
    return std::ranges::find_if(cuts, reaches)->threshold;
  }
  if (rule.kind == Kind::specificity) {
    const auto reaches = [&](const Cut& cut) { return 1 - cut.false_positives / negatives >= rule.value - rounding; };
    return std::ranges::find_if(cuts.rbegin(), cuts.rend(), reaches)->threshold;
  }
  const auto youden = [&](const Cut& cut) { return cut.true_positives * negatives - cut.false_positives * positives; };
  return std::ranges::max_element(cuts.rbegin(), cuts.rend(), {}, youden)->threshold;
}

ThresholdRule rule_for(const Predictions& table, size_t label) {
  return table.rules.empty() ? ThresholdRule{} : table.rules.at(label);
}

}  // namespace

std::vector<std::optional<ThresholdRule>> parse_rules(const ThresholdOptions& options,
                                                      const std::vector<std::string>& labels) {
  // The last is for all labels.
  std::vector<std::optional<ThresholdRule>> rules(labels.size() + 1);
  for (const auto& [name, kind, words] : {std::tuple("--threshold", Kind::fixed, &options.threshold),
                                          {"--sensitivity", Kind::sensitivity, &options.sensitivity},
                                          {"--specificity", Kind::specificity, &options.specificity}}) {
    for (const std::string& word : *words) {
      if (word == "auto") continue;
      if (labels.empty()) throw Error(fmt::format("{} is for labels, and there are none.", name));
      const size_t sign = word.find_last_of(":=");
      const bool for_all = sign == std::string::npos;
      const std::optional<double> value = parse_number(for_all ? word : word.substr(sign + 1));
      if (!value || *value < 0 || *value > 1)
        throw Error(fmt::format("{} takes a number from 0 to 1, or LABEL:NUMBER, not {}.", name, shown(word)));
      const std::optional<size_t> label = for_all ? labels.size() : find_name(labels, word.substr(0, sign));
      if (!label) {
        throw Error(fmt::format("{} names {}, which is no label. There are: {}.", name, shown(word.substr(0, sign)),
                                fmt::join(labels, ", ")));
      }
      if (rules[*label]) {
        throw Error(fmt::format(
            "{} {} is a second rule for {}. Give each label one of --threshold, --sensitivity and --specificity, as "
            "LABEL:NUMBER with a decimal point.",
            name, word, for_all ? "all labels" : shown(labels[*label])));
      }
      rules[*label] = {kind, *value};
    }
  }
  for (std::optional<ThresholdRule>& rule : rules) rule = rule ? rule : rules.back();
  rules.pop_back();
  return rules;
}

void set_rules(Predictions& table, const ThresholdOptions& options) {
  const auto given = parse_rules(options, table.labels);
  table.rules.resize(given.size());
  for (size_t label = 0; label < given.size(); ++label) table.rules[label] = given[label].value_or(table.rules[label]);
}

std::optional<double> threshold_on(const Predictions& table, const std::vector<std::vector<double>>& probabilities,
                                   const std::vector<int>& rows, size_t label) {
  const ThresholdRule rule = rule_for(table, label);
  if (rule.kind == Kind::fixed) return rule.value;
  std::vector<std::pair<double, bool>> cases;
  for (const int row : rows) {
    const float truth = table.exams[row].labels[label];
    if (is_positive(truth) || is_negative(truth)) cases.emplace_back(probabilities[row][label], is_positive(truth));
  }
  return apply_rule(rule, cuts_of(std::move(cases)));
}

std::vector<bool> called_if_likeliest(const Predictions& table) {
  std::vector<bool> result(table.labels.size());
  for (const ClassLabels& classes : class_labels_of(table)) {
    for (const size_t label : classes.labels)
      result[label] = table.thresholds.empty() ? rule_for(table, label).kind == Kind::youden : !table.thresholds[label];
  }
  return result;
}

std::vector<std::optional<double>> thresholds_on(const Predictions& table,
                                                 const std::vector<std::vector<double>>& probabilities,
                                                 const std::vector<int>& rows) {
  const std::vector<bool> needs_none = called_if_likeliest(table);
  std::vector<std::optional<double>> thresholds(table.labels.size());
  for (size_t label = 0; label < thresholds.size(); ++label) {
    if (!needs_none[label]) thresholds[label] = threshold_on(table, probabilities, rows, label);
  }
  return thresholds;
}

}  // namespace mri
