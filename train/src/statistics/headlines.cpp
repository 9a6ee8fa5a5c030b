#include "train/src/statistics/headlines.h"

#include <algorithm>
#include <numeric>

#include "train/src/statistics/figures.h"

namespace mri {

bool is_a_class(const Predictions& table, const std::string& label) {
  const size_t place = std::ranges::find(table.labels, label) - table.labels.begin();
  return std::ranges::any_of(class_labels_of(table),
                             [&](const ClassLabels& classes) { return std::ranges::count(classes.labels, place) > 0; });
}

std::vector<Headline> headlines(const ScoredTable& table, const std::vector<int>& rows) {
  std::vector<Headline> all;
  for (const LabelScore& one : score_labels(table, rows)) {
    if (!is_a_class(table.given(), one.label))
      all.push_back({one.label, "auc", one.auc, static_cast<size_t>(one.positives + one.negatives)});
  }
  for (const TargetScore& one : score_targets(table, rows)) {
    Headline& own = all.emplace_back(one.target.name, "kappa", one.kappa, 0);
    for (const std::vector<int>& row : one.confusion) own.exams += std::reduce(row.begin(), row.end());
  }
  for (const OutcomeScore& one : score_outcomes(table.given(), rows))
    all.push_back({one.name, one.figures.at(0).key, one.figures[0].estimate, one.exams});
  return all;
}

std::vector<Headline> headlines(const Predictions& table) { return headlines(ScoredTable(table), every_row(table)); }

std::vector<Headline> headlines(const Segmentations& table) {
  std::vector<Headline> all;
  for (const ClassScore& one : score(table))
    all.push_back({one.name, "dice", one.dice, static_cast<size_t>(one.exams)});
  return all;
}

std::vector<FigureDifference> headline_differences(const Comparison& comparison) {
  std::vector<FigureDifference> figures;
  for (const Difference& label : comparison.labels) {
    if (is_a_class(comparison.shared, label.label)) continue;
    const std::optional<double> ours =
        label.other_auc ? std::optional(*label.other_auc + *label.auc_difference.value) : std::nullopt;
    figures.push_back({label.label, "auc", true, ours, label.other_auc, label.auc_difference, label.p_value});
  }
  figures.insert(figures.end(), comparison.figures.begin(), comparison.figures.end());
  return figures;
}

std::vector<FigureDifference> headline_differences(const MaskComparison& comparison) {
  std::vector<FigureDifference> figures;
  for (const std::vector<FigureDifference>& own : comparison.classes) {
    if (!own.empty()) figures.push_back(own.front());
  }
  return figures;
}

std::string name_of_figure(const std::string& key) {
  return key == "auc" ? "AUC" : key == "mae" ? "MAE" : key == "dice" ? "Dice" : key;
}

}  // namespace mri
