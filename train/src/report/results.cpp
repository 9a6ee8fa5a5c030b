#include <fmt/format.h>

#include <algorithm>

#include "train/src/report/plot.h"
#include "train/src/report/sections.h"
#include "train/src/statistics/area.h"
#include "train/src/statistics/format.h"
#include "volumes/src/tables/cells.h"

namespace mri {
namespace {

const Cells score_head = {"Label",       "Positive / all", "AUC",       "Average precision",
                          "Sensitivity", "Specificity",    "Threshold", "Brier"};

Cells row_of(const LabelScore& score, const std::string& name) {
  return {name,
          fmt::format("{} / {}", score.positives, score.positives + score.negatives),
          format_estimate(score.auc),
          format_estimate(score.average_precision),
          format_estimate(score.sensitivity),
          format_estimate(score.specificity),
          format_figure(score.threshold),
          format_figure(score.brier)};
}

// One for each fold, of which only the first is in the legend.
void add_curves(Plot& plot, const std::vector<Json>& epochs, const Json::json_pointer& field, const Curve& style) {
  for (const Json& line : epochs) {
    if (line.at("epoch") == 1 || &line == &epochs.front()) plot.curves.push_back(style);
    if (&line != &epochs.front() && line.at("epoch") == 1) plot.curves.back().name.clear();
    if (line.at(field).is_number()) plot.curves.back().points.push_back({line.at("epoch"), line.at(field)});
  }
}

}  // namespace

Json result_tables(const Predictions& predictions) {
  std::vector<Cells> rows;
  for (const LabelScore& one : score(predictions)) rows.push_back(row_of(one, one.label));
  Json tables = Json::array({table_of("", score_head, rows)});
  for (size_t group = 0; group < predictions.groups.size(); ++group) {
    rows.clear();
    for (const auto& [value, scores] : score_by(predictions, group)) {
      for (const LabelScore& one : scores)
        rows.push_back(row_of(one, fmt::format("{}, {}", one.label, value.empty() ? "not given" : value)));
    }
    tables.push_back(table_of("By " + predictions.groups[group], score_head, rows));
  }
  return tables;
}

Json result_tables(const Segmentations& segmentations) {
  std::vector<Cells> rows;
  for (const ClassScore& one : score(segmentations))
    rows.push_back({one.name, std::to_string(one.exams), format_estimate(one.dice)});
  return Json::array({table_of("", {"Class", "Exams", "Mean Dice"}, rows)});
}

Json result_plots(const Predictions& predictions) {
  Plot roc{"roc", "ROC", "1 \u2212 specificity", "Sensitivity", {}, true, true};
  Plot precision{"precision-recall", "Precision and recall", "Recall (sensitivity)", "Precision", {}, true};
  Plot calibration{"calibration", "Calibration", "Predicted probability", "Share positive", {}, true, true};
  for (size_t label = 0; label < predictions.labels.size(); ++label) {
    const Ranking ranking(predictions, label);
    if (!ranking.has_both_classes()) continue;
    const std::string& name = predictions.labels[label];
    Curve& rates =
        roc.curves.emplace_back(Curve{fmt::format("{}, AUC {:.3f}", name, area_of(ranking)), {{0, 0}}, label});
    Curve& shares = precision.curves.emplace_back(Curve{name, {}, label});
    for (const Cut& cut : cuts_of(ranking)) {
      const double recall = 1.0 * cut.true_positives / ranking.positives;
      const double right = 1.0 * cut.true_positives / (cut.true_positives + cut.false_positives);
      // In steps, whose area is the average precision.
      shares.points.insert(shares.points.end(), {{rates.points.back()[1], right}, {recall, right}});
      rates.points.push_back({1.0 * cut.false_positives / ranking.negatives, recall});
    }
    Curve& bins = calibration.curves.emplace_back(Curve{name, {}, label, false, true});
    for (const CalibrationBin& bin :
         calibration_bins(ranking, std::clamp(static_cast<int>(ranking.cases.size()) / 15, 3, 10)))
      bins.points.push_back({bin.probability, bin.frequency});
  }
  return {lay_out(roc), lay_out(precision), lay_out(calibration)};
}

Json learning_plots(const std::vector<Json>& epochs, const FitResult& result) {
  const std::string metric = name_key(result.metric);
  Plot loss{"loss", "Loss", "Epoch", "Mean loss"};
  Plot scores{metric, result.metric, "Epoch", result.metric};
  Plot rate{"learning-rate", "Learning rate", "Epoch", "Share of the highest"};
  for (const std::string pass : {"valid", "train"}) {
    const bool dashed = pass == "train";
    const char* name = dashed ? "training" : "validation";
    add_curves(loss, epochs, Json::json_pointer() / (pass + "_loss"), {name, {}, 0, dashed});
    for (size_t label = 0; label < result.labels.size(); ++label) {
      add_curves(scores, epochs, Json::json_pointer() / fmt::format("{}_{}", pass, metric) / result.labels[label],
                 {fmt::format("{}, {}", result.labels[label], name), {}, label, dashed});
    }
  }
  add_curves(rate, epochs, Json::json_pointer("/lr"), {});
  double highest = 1e-30;
  for (const Json& line : epochs) highest = std::max<double>(highest, line.at("lr"));
  for (Curve& curve : rate.curves) {
    for (auto& point : curve.points) point[1] /= highest;
  }
  return {lay_out(loss), lay_out(scores), lay_out(rate)};
}

Json time_spent(const std::vector<Json>& epochs) {
  const auto sum = [&](const char* field) {
    double seconds = 0;
    for (const Json& line : epochs) seconds += line.at(field).get<double>();
    return seconds;
  };
  const double all = sum("epoch_seconds");
  std::vector<Cells> rows;
  for (const auto& [name, seconds] : {std::pair("Training", sum("train_seconds")),
                                      {"Validation", sum("valid_seconds")},
                                      {"Checkpoints and pauses", all - sum("train_seconds") - sum("valid_seconds")},
                                      {"Waiting for data, within the first two", sum("data_wait_seconds")},
                                      {"All epochs", all}}) {
    rows.push_back({name, fmt::format("{:.1f}", seconds), fmt::format("{:.1f}%", 100 * seconds / all)});
  }
  const std::string title = fmt::format("{:.0f} slices a second in training",
                                        sum("train_slices_per_second") / static_cast<double>(epochs.size()));
  return Json::array({table_of(title, {"Stage", "Seconds", "Share"}, rows)});
}

}  // namespace mri
