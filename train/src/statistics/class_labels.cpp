#include "train/src/statistics/class_labels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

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
