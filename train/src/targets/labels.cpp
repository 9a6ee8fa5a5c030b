// Labels: each a yes or no, classes or grades.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/internal/files.h"
#include "mri/train/format.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/statistics/auc.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/curves.h"
#include "train/src/statistics/figures.h"
#include "train/src/targets/table_parts.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {
namespace {

void introduce_labels(const Manifest& manifest, const std::vector<int>& train, const std::vector<int>& valid,
                      Log& log) {
  for (size_t label = 0; label < manifest.labels.size(); ++label) {
    const std::string& name = manifest.labels[label];
    const ClassCounts in_train = count_classes(manifest, train, label);
    const ClassCounts in_valid = count_classes(manifest, valid, label);
    const bool may_be_absent = is_grade(manifest.targets, label) && in_train.negatives > 0;
    if ((in_train.positives == 0 && !may_be_absent) || in_train.negatives == 0) {
      throw Error(
          fmt::format("Label \"{}\" has {} positive and {} negative training exams, and learning needs both. "
                      "Choose other labels with --task.",
                      name, in_train.positives, in_train.negatives));
    }
    if (valid.empty()) {
      log.note(fmt::format("Label {}: {} of {} positive", name, in_train.positives,
                           in_train.positives + in_train.negatives));
      continue;
    }
    log.note(fmt::format("Label {}: {} of {} positive in train, {} of {} in valid", name, in_train.positives,
                         in_train.positives + in_train.negatives, in_valid.positives,
                         in_valid.positives + in_valid.negatives));
    if (in_valid.positives == 0 || in_valid.negatives == 0) {
      log.warn(fmt::format("The validation exams lack a class of \"{}\", so its AUC is undefined.", name));
    }
  }
}

std::string positives_of(const LabelScore& score) {
  return fmt::format("{} / {}", score.positives, score.positives + score.negatives);
}

std::string threshold_cell(const ScoredTable& table, size_t label, const LabelScore& score) {
  return table.follows_class(label) ? "likeliest class" : format_figure(score.threshold);
}

void add_label_tables(Json& tables, const ScoredTable& table, const Breakdown& by) {
  const bool of_folds = by.group && names_folds(table, *by.group);
  std::vector<Cells> ranks, calls, classes;
  for (const auto& [suffix, rows] : by.subsets) {
    size_t label = 0;
    for (const LabelScore& one : of_folds ? score_fold(table, rows) : score_labels(table, rows)) {
      ranks.push_back({one.label + suffix, positives_of(one), format_estimate(one.auc),
                       format_estimate(one.average_precision), format_figure(one.brier),
                       format_figure(one.calibration_slope)});
      calls.push_back({one.label + suffix, format_estimate(one.sensitivity), format_estimate(one.specificity),
                       format_estimate(one.ppv), format_estimate(one.npv), threshold_cell(table, label++, one)});
    }
    for (const TargetScore& one : score_targets(table, rows)) {
      classes.push_back({one.target.name + suffix, format_estimate(one.auc), format_estimate(one.accuracy),
                         format_estimate(one.balanced_accuracy), format_estimate(one.macro_f1),
                         format_estimate(one.kappa) + (one.target.ordered ? quadratic_suffix : "")});
    }
  }
  tables.push_back(table_of("results" + by.file_suffix, by.title,
                            {"Label", "Positive / all", "AUC", "Average precision", "Brier", "Calibration slope"},
                            ranks));
  tables.push_back(table_of("calls" + by.file_suffix, "",
                            {"Label", "Sensitivity", "Specificity", "PPV", "NPV",
                             of_folds ? "The fold's threshold" : "Threshold for new exams"},
                            calls));
  if (classes.empty()) return;
  tables.push_back(table_of("classes" + by.file_suffix, "",
                            {"Label", "Mean AUC", "Accuracy", "Balanced accuracy", "Macro F1", "Kappa"}, classes));
}

Json confusion_table(const TargetScore& score) {
  Cells head = {"True class"};
  std::vector<Cells> rows;
  for (size_t truth = 0; truth < score.confusion.size(); ++truth) {
    head.push_back("Called " + score.target.classes[truth]);
    Cells& row = rows.emplace_back(Cells{score.target.classes[truth]});
    for (const int count : score.confusion[truth]) row.push_back(std::to_string(count));
  }
  return table_of("confusion-" + file_name_for(score.target.name), "Confusion matrix of " + score.target.name, head,
                  rows);
}

Json fold_table(const ScoredTable& table, const std::vector<ModelResult>& models) {
  auto rows_of = rows_by_fold(table.given());
  std::vector<Cells> rows;
  for (const ModelResult& model : models) {
    size_t label = 0;
    for (const LabelScore& one : score_fold(table, rows_of[model.fold])) {
      rows.push_back(fold_cells(model, table.given().exams) +
                     Cells{one.label, positives_of(one), format_estimate(one.auc), threshold_cell(table, label++, one),
                           format_figure(one.sensitivity.value), format_figure(one.specificity.value)});
    }
  }
  return table_of(
      "folds", "Folds",
      fold_head(models.front()) + Cells{"Label", "Positive / all", "AUC", "Threshold", "Sensitivity", "Specificity"},
      rows);
}

std::vector<Plot> label_plots(const ScoredTable& table) {
  Plot roc{"roc", "ROC, with 95% bands", "1 \u2212 specificity", "Sensitivity", {}, true, true};
  Plot precision{"precision-recall", "Precision and recall", "Recall (sensitivity)", "Precision", {}, true};
  Plot calibration{"calibration", "Calibration", "Predicted probability", "Share positive", {}, true, true};
  for (size_t label = 0; label < table.given().labels.size(); ++label) {
    const Ranking ranking = table.ranking(label);
    if (!ranking.has_pairs()) continue;
    const std::string& name = table.given().labels[label];
    Curve& rates = roc.curves.emplace_back(
        Curve{fmt::format("{}, AUC {:.3f}", name, Auc(ranking).value), roc_curve(ranking), label});
    const Band band = roc_band(ranking);
    rates.band = band.high;
    rates.band.insert(rates.band.end(), band.low.rbegin(), band.low.rend());

    Curve& shares = precision.curves.emplace_back(Curve{name, {}, label});
    double found = 0;
    // In steps, whose area is the average precision.
    for (const auto& [recall, share] : precision_curve(ranking))
      shares.points.insert(shares.points.end(), {{std::exchange(found, recall), share}, {recall, share}});

    Curve& bins = calibration.curves.emplace_back(Curve{name, {}, label, false, true});
    for (const CalibrationBin& bin :
         calibration_bins(ranking, std::clamp(static_cast<int>(ranking.cases.size()) / 15, 3, 10)))
      bins.points.push_back({bin.probability, bin.frequency});
  }
  return {roc, precision, calibration};
}

std::string on_thresholds(const Predictions& predictions) {
  using Kind = ThresholdRule::Kind;
  std::map<std::string, Cells> labels_by_rule;
  const std::vector<bool> likeliest = called_if_likeliest(predictions);
  for (size_t label = 0; label < predictions.labels.size(); ++label) {
    if (likeliest[label]) continue;
    const auto [kind, value] = predictions.rules.at(label);
    labels_by_rule[kind == Kind::youden ? "chosen by Youden's index"
                   : kind == Kind::fixed
                       ? fmt::format("fixed at {:g}", value)
                       : fmt::format("chosen for a {} of {:g}",
                                     kind == Kind::sensitivity ? "sensitivity" : "specificity", value)]
        .push_back(predictions.labels[label]);
  }
  Cells parts;
  for (const auto& [rule, labels] : labels_by_rule)
    parts.push_back(labels_by_rule.size() > 1 ? fmt::format("{} ({})", rule, fmt::join(labels, ", ")) : rule);
  return (parts.empty() ? "" : fmt::format("Thresholds were {}. ", listed(parts))) +
         (std::ranges::count(likeliest, true) > 0 ? "An exam was called its likeliest class. " : "");
}

class LabelTargets : public Targets {
 public:
  void introduce(const Dataset& dataset, Log& log) const override {
    const Manifest& manifest = dataset.manifest;
    introduce_labels(manifest, exams_in(manifest, Split::train), exams_in(manifest, Split::valid), log);
  }

  [[nodiscard]] Scores scores(const RunTables& tables) const override {
    const ScoredTable table(tables.exams.value());
    Scores aucs;
    for (size_t label = 0; label < table.given().labels.size(); ++label) {
      const Ranking ranking = table.ranking(label);
      aucs.push_back(ranking.has_pairs() ? std::optional(Auc(ranking).value) : std::nullopt);
    }
    return aucs;
  }

  // Also the caveats of the table as a whole, which any outcomes share.
  void report(const RunTables& tables, const std::vector<ModelResult>& models, Findings& findings) const override {
    Predictions given = tables.exams.value();
    given.caveats = findings.caveats;
    const ScoredTable table(given);
    findings.caveats = caveats_of(table);
    findings.exams = given.exams.size();
    if (given.labels.empty()) return;
    findings.has_labels = true;
    add_label_tables(findings.tables, table, all_rows_of(given));
    for (const TargetScore& target : score_targets(table, every_row(given)))
      findings.tables.push_back(confusion_table(target));
    if (table.has_folds()) findings.tables.push_back(fold_table(table, models));
    for (const Breakdown& by : breakdowns_of(given)) add_label_tables(findings.tables, table, by);
    std::ranges::move(label_plots(table), std::back_inserter(findings.plots));
  }

  [[nodiscard]] Cells losses(const FitOptions& options) const override {
    Cells names;
    if (!options.data.labels.empty())
      names.emplace_back(options.learning.balance_classes ? "class-balanced cross-entropy" : "cross-entropy");
    if (!options.data.ordinal.empty()) names.back() += " (with cumulative logits for grades)";
    if (!options.data.slice_labels.empty()) names.emplace_back("the cross-entropy of labelled slices");
    return names;
  }

  [[nodiscard]] std::string statistics(const FitOptions& options, const RunTables& tables) const override {
    if (tables.exams.value().labels.empty()) return "";
    const bool in_folds = options.data.folds > 0;
    const std::string fitted_on =
        in_folds
            ? "For each fold, calibration and any thresholds used the other folds' exams only, and the AUC compares "
              "exams within folds."
            : fmt::format(
                  "For these figures, calibration and any thresholds were cross-fitted: each of {} blocks of "
                  "the validation patients took them from the others.",
                  patient_block_count);
    return (options.data.ordinal.empty() ? "" : "Kappa has quadratic weights for grades. ") +
           fmt::format(
               "Probabilities were calibrated by logistic regression on the logits, shrunk towards the model's own. "
               "{}{} "
               "The AUC's 95% interval is from DeLong's variance on the logit scale, or a jackknife over patients "
               "where "
               "they have several exams, and is widened for few patients{}. Shares have Wilson's intervals, adjusted "
               "for "
               "repeated patients. ",
               on_thresholds(*tables.exams), fitted_on, in_folds ? " and for the dependence between folds" : "");
  }
};

}  // namespace

const Targets& label_targets() {
  static const LabelTargets targets;
  return targets;
}

}  // namespace mri
