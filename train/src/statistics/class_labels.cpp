#include "train/src/statistics/class_labels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "train/src/statistics/calibration.h"
#include "volumes/internal/layouts/targets.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

bool are_classes(const Predictions& table, std::span<const size_t> labels, bool declared) {
  // Another tool may have rounded each probability to two places.
  const double slack = 0.0051 * static_cast<double>(labels.size());
  for (size_t row = 0; row < table.exams.size(); ++row) {
    size_t ones = 0, zeros = 0, unknown = 0;
    double sum = 0;
    for (const size_t label : labels) {
      const float truth = table.exams[row].labels[label];
      ones += truth == 1 ? 1 : 0;
      zeros += truth == 0 ? 1 : 0;
      unknown += std::isnan(truth) ? 1 : 0;
      sum += table.probabilities[row][label];
    }
    if (unknown < labels.size() && (ones != 1 || zeros + 1 != labels.size())) return false;
    if (!declared && std::abs(sum - 1) > slack) return false;
  }
  return true;
}

// The longest run of `labels`, since other labels may begin with the same name.
std::span<const size_t> find_classes(const Predictions& table, std::span<const size_t> labels, bool declared) {
  for (size_t count = std::min(labels.size(), most_classes); count >= 2; --count) {
    for (size_t first = 0; first + count <= labels.size(); ++first) {
      if (are_classes(table, labels.subspan(first, count), declared)) return labels.subspan(first, count);
    }
  }
  return {};
}

// Returns whether it changed them.
bool apply_softmax(Predictions& table, const TargetLabels& labels) {
  // Log-odds that were rounded to two places are no further off.
  const double slack = 0.0013 * static_cast<double>(labels.size());
  const auto is_off = [&](const std::vector<double>& probabilities) {
    double sum = 0;
    for (const size_t label : labels) sum += probabilities[label];
    return std::abs(sum - 1) > slack;
  };
  if (std::ranges::none_of(table.probabilities, is_off)) return false;
  std::vector<double> shares(labels.size());
  for (size_t row = 0; row < table.exams.size(); ++row) {
    for (size_t k = 0; k < labels.size(); ++k) shares[k] = std::clamp(table.logits[row][labels[k]], -1e300, 1e300);
    softmax(shares);
    for (size_t k = 0; k < labels.size(); ++k) {
      // Not 1 less its own, which is 0 for all the exams that the model is sure of.
      double others = 0;
      for (size_t j = 0; j < labels.size(); ++j) others += j == k ? 0 : shares[j];
      table.probabilities[row][labels[k]] = shares[k];
      table.logits[row][labels[k]] = std::log(shares[k]) - std::log(others);
    }
  }
  return true;
}

}  // namespace

std::vector<ClassLabels> class_labels_of(const Predictions& table) {
  std::vector<ClassLabels> result;
  for (const Target& target : table.targets) {
    if (target.classes.empty()) continue;
    ClassLabels classes{target, {}};
    for (const std::string& name : labels_of({target})) {
      const auto found = std::ranges::find(table.labels, name);
      if (found != table.labels.end()) classes.labels.push_back(found - table.labels.begin());
    }
    if (classes.labels.size() == target.classes.size()) result.push_back(std::move(classes));
  }
  return result;
}

std::vector<TargetLabels> labels_by_target(const Predictions& table) {
  std::vector<TargetLabels> targets;
  std::vector<bool> is_class(table.labels.size());
  for (const ClassLabels& classes : class_labels_of(table)) {
    for (const size_t label : targets.emplace_back(classes.labels)) is_class[label] = true;
  }
  for (size_t label = 0; label < is_class.size(); ++label) {
    if (!is_class[label]) targets.push_back({label});
  }
  return targets;
}

std::vector<Target> infer_targets(const Predictions& table, const std::vector<std::string>& declared) {
  // Declared names first, and then the longest, since "grade_left_mild" is likelier to be of "grade_left" than "grade".
  std::map<std::tuple<bool, size_t, std::string>, std::vector<size_t>, std::greater<>> candidates;
  for (size_t label = 0; label < table.labels.size(); ++label) {
    const std::string& name = table.labels[label];
    for (size_t end = name.find('_', 1); end < name.size() - 1; end = name.find('_', end + 1))
      candidates[{find_name(declared, name.substr(0, end)).has_value(), end, name.substr(0, end)}].push_back(label);
  }
  std::map<size_t, Target> by_first_label;
  std::vector<bool> taken(table.labels.size());
  for (auto& [key, labels] : candidates) {
    const auto& [is_declared, length, name] = key;
    if (find_name(table.labels, name)) continue;
    std::erase_if(labels, [&](size_t label) { return taken[label]; });
    const std::span<const size_t> classes = find_classes(table, labels, is_declared);
    for (const size_t label : classes) {
      by_first_label.try_emplace(classes[0], name)
          .first->second.classes.push_back(table.labels[label].substr(length + 1));
      taken[label] = true;
    }
  }
  std::vector<Target> targets;
  targets.reserve(by_first_label.size());
  for (auto& [label, target] : by_first_label) targets.push_back(std::move(target));
  return targets;
}

void apply_softmax_to_classes(Predictions& table, const std::vector<std::string>& with_probabilities) {
  // Among fewer, labels may exclude each other by chance.
  constexpr int least_exams_without_a_name = 10;
  const auto is_bare = [&](size_t label) { return !find_name(with_probabilities, table.labels[label]); };
  std::vector<std::string> names;
  for (size_t label = 0; label < table.labels.size(); ++label) {
    const std::string& name = table.labels[label];
    if (!is_bare(label)) continue;
    for (size_t end = name.find('_', 1); end != std::string::npos; end = name.find('_', end + 1))
      names.push_back(name.substr(0, end));
  }
  TargetLabels unnamed;
  for (const TargetLabels& target :
       labels_by_target({.labels = table.labels, .targets = infer_targets(table, names)})) {
    if (!std::ranges::all_of(target, is_bare)) continue;
    if (target.size() == 1) {
      unnamed.push_back(target[0]);
    } else {
      apply_softmax(table, target);
    }
  }
  const auto is_known = [&](const Exam& exam) { return !std::isnan(exam.labels[unnamed[0]]); };
  if (unnamed.size() < 2 || std::ranges::count_if(table.exams, is_known) < least_exams_without_a_name ||
      !are_classes(table, unnamed, true) || !apply_softmax(table, unnamed))
    return;
  names.clear();
  for (const size_t label : unnamed) names.push_back(shown(table.labels[label]));
  table.caveats.push_back(
      fmt::format("Each exam has exactly one of {}, so their logits went through one softmax. If each has a sigmoid of "
                  "its own, give their probabilities.",
                  fmt::join(names, ", ")));
}

ClassCounts count_classes(const Manifest& manifest, const std::vector<int>& exams, size_t label) {
  ClassCounts counts;
  for (const int exam : exams) {
    counts.negatives += is_negative(manifest.exams[exam].labels[label]) ? 1 : 0;
    counts.positives += is_positive(manifest.exams[exam].labels[label]) ? 1 : 0;
  }
  return counts;
}

size_t highest_class(const ClassLabels& classes, const std::vector<double>& values) {
  return std::ranges::max_element(classes.labels, {}, [&](size_t label) { return values[label]; }) -
         classes.labels.begin();
}

}  // namespace mri
