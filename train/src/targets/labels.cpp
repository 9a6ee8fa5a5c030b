// Labels: each a yes or no, classes or grades.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "base/internal/files.h"
#include "mri/train/format.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/statistics/auc.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/curves.h"
#include "train/src/statistics/figures.h"
#include "train/src/statistics/headlines.h"
#include "train/src/statistics/intervals.h"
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

// How the labels rank, how they are called, and any targets with classes as a whole.
std::vector<Json> label_tables(const ScoredTable& table, const Breakdown& by) {
  const bool of_folds = by.group && names_folds(table, *by.group);
  std::vector<TableRow> ranks, calls, classes;
  for (const auto& [suffix, rows] : by.subsets) {
    size_t label = 0;
    for (const LabelScore& one : of_folds ? score_fold(table, rows) : score_labels(table, rows)) {
      ranks.push_back({one.label + suffix, positives_of(one), figure_cell(one.auc), figure_cell(one.average_precision),
                       figure_cell(one.brier), figure_cell(one.calibration_slope),
                       figure_cell(one.calibration_intercept)});
      calls.push_back({one.label + suffix, figure_cell(one.sensitivity), figure_cell(one.specificity),
                       figure_cell(one.ppv), figure_cell(one.npv), threshold_cell(table, label++, one)});
    }
    for (const TargetScore& one : score_targets(table, rows)) {
      const std::string weights = one.target.ordered ? quadratic_suffix : "";
      classes.push_back({one.target.name + suffix, figure_cell(one.auc), figure_cell(one.accuracy),
                         figure_cell(one.balanced_accuracy), figure_cell(one.macro_f1),
                         TableCell(format_estimate(one.kappa) + weights, rounded(one.kappa) + weights)});
    }
  }
  std::vector<Json> tables = {table_of("results" + by.file_suffix, "Discrimination and calibration" + by.title,
                                       {"Label", "Positive / all", "AUC", "Average precision", "Brier",
                                        "Calibration slope", "Calibration intercept"},
                                       ranks),
                              table_of("calls" + by.file_suffix, "Calls" + by.title,
                                       {"Label", "Sensitivity", "Specificity", "PPV", "NPV",
                                        of_folds ? "The fold's threshold" : "Threshold for new exams"},
                                       calls)};
  if (!classes.empty())
    tables.push_back(table_of("classes" + by.file_suffix, "Classes as a whole" + by.title,
                              {"Label", "Mean AUC", "Accuracy", "Balanced accuracy", "Macro F1", "Kappa"}, classes));
  return tables;
}

Cells label_sentences(const ScoredTable& table) {
  const std::vector<int> rows = every_row(table.given());
  Cells sentences;
  for (const LabelScore& one : score_labels(table, rows)) {
    if (is_a_class(table.given(), one.label)) continue;
    const std::string calls = one.sensitivity.value && one.specificity.value
                                  ? fmt::format(", the sensitivity {} and the specificity {},",
                                                rounded(one.sensitivity), rounded(one.specificity))
                                  : "";
    sentences.push_back(fmt::format("For {}, the AUC was {}{} in {} positive and {} negative exams.", one.label,
                                    rounded(one.auc), calls, one.positives, one.negatives));
  }
  for (const TargetScore& one : score_targets(table, rows)) {
    int exams = 0;
    for (const std::vector<int>& row : one.confusion) exams += std::reduce(row.begin(), row.end());
    sentences.push_back(fmt::format("For {}, the accuracy was {} and {}kappa {}, in {} exams of {} classes.",
                                    one.target.name, rounded(one.accuracy), one.target.ordered ? "quadratic " : "",
                                    rounded(one.kappa), exams, one.confusion.size()));
  }
  return sentences;
}

Json confusion_table(const TargetScore& score) {
  Cells head = {"True class"};
  std::vector<TableRow> rows;
  for (size_t truth = 0; truth < score.confusion.size(); ++truth) {
    head.push_back("Called " + score.target.classes[truth]);
    TableRow& row = rows.emplace_back(TableRow{score.target.classes[truth]});
    for (const int count : score.confusion[truth]) row.emplace_back(std::to_string(count));
  }
  return table_of("confusion-" + file_name_for(score.target.name), "Confusion matrix of " + score.target.name, head,
                  rows);
}

Json fold_table(const ScoredTable& table, const std::vector<ModelResult>& models) {
  auto rows_of = rows_by_fold(table.given());
  std::vector<TableRow> rows;
  for (const ModelResult& model : models) {
    size_t label = 0;
    for (const LabelScore& one : score_fold(table, rows_of[model.fold])) {
      rows.push_back(fold_cells(model, table.given().exams) +
                     TableRow{one.label, positives_of(one), figure_cell(one.auc), threshold_cell(table, label++, one),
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
  Plot calibration{
      "calibration", "Calibration, with 95% intervals", "Predicted probability", "Share positive", {}, true, true};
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
         calibration_bins(ranking, std::clamp(static_cast<int>(ranking.cases.size()) / 15, 3, 10))) {
      // A patient's exams count as one.
      const Estimate share =
          share_interval(bin.frequency, bin.count * 1.0 * ranking.patients / std::ssize(ranking.cases));
      bins.points.push_back({bin.probability, bin.frequency});
      bins.bars.push_back({bin.probability, *share.low, *share.high});
    }
  }
  if (roc.curves.empty()) return {};
  // More would hide each other.
  if (constexpr size_t most_with_intervals = 3; roc.curves.size() > most_with_intervals) {
    std::tie(roc.title, calibration.title) = std::pair("ROC", "Calibration");
    for (Curve& curve : roc.curves) curve.band.clear();
    for (Curve& curve : calibration.curves) curve.bars.clear();
  }
  return {roc, precision, calibration};
}

void add_decision_curves(const ScoredTable& table, Findings& findings) {
  std::vector<TableRow> rows;
  for (size_t label = 0; label < table.given().labels.size(); ++label) {
    const std::string& name = table.given().labels[label];
    const Ranking ranking = table.ranking(label);
    if (is_a_class(table.given(), name) || !ranking.has_pairs()) continue;
    Curve model{"By the model", {}}, all{"Treat all", {}, 1};
    // Far below treating none, a curve tells nothing more.
    const double lowest = -0.2 * ranking.positives / static_cast<double>(ranking.cases.size());
    for (int percent = 1; percent < 100; ++percent) {
      const double threshold = percent / 100.0;
      const auto [of_model, of_all] = net_benefit(ranking, threshold);
      model.points.push_back({threshold, std::max(of_model, lowest)});
      if (of_all >= lowest) all.points.push_back({threshold, of_all});
      if (percent % 5 == 0)
        rows.push_back(
            {name, fmt::format("{:.2f}", threshold), fmt::format("{:.4f}", of_model), fmt::format("{:.4f}", of_all)});
    }
    findings.plots.push_back({"decision-curve-" + file_name_for(name),
                              "Decision curve: " + name,
                              "Probability from which one would treat",
                              "Net benefit",
                              {model, all, {"Treat none", {{0, 0}, {1, 0}}, 6, true}}});
  }
  if (rows.empty()) return;
  findings.details.push_back(
      table_of("decision-curve", "Net benefit", {"Label", "Threshold", "By the model", "Treat all"}, rows,
               "True positives less false ones, weighted by the threshold's odds, for each exam. It holds at this "
               "cohort's prevalence."));
}

std::string note_on_labels(const ScoredTable& table) {
  return fmt::format(
      "The AUC is the chance that a positive exam scores above a negative one; 0.5 is guessing. An exam is called "
      "positive from the threshold up{}. {}PPV and NPV hold at this cohort's prevalence. The Brier score is the mean "
      "squared error of the probabilities. Calibrated ones have a slope of 1 and an intercept of 0.",
      table.classes().empty() ? "" : ", and a class without a threshold where it is the likeliest",
      table.has_folds()
          ? "Exams are compared within folds, and each fold takes its calibration and threshold from the others. "
      : table.is_cross_fitted() ? "Each block of patients takes its calibration and threshold from the others. "
                                : "");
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
    if (given.labels.empty()) return;
    findings.lead = label_sentences(table);
    const std::vector<Json> all = label_tables(table, all_rows_of(given));
    // With classes alone, the figures of each are the detail.
    const bool has_binary = findings.lead.size() > table.classes().size();
    for (size_t place = 0; place < all.size(); ++place)
      (has_binary || place == 2 ? findings.tables : findings.details).push_back(all[place]);
    for (const TargetScore& target : score_targets(table, every_row(given)))
      (has_binary ? findings.details : findings.tables).push_back(confusion_table(target));
    if (models.size() > 1) findings.details.push_back(fold_table(table, models));
    for (const Breakdown& by : breakdowns_of(given))
      std::ranges::move(label_tables(table, by), std::back_inserter(findings.subgroups));
    findings.plots = label_plots(table);
    add_decision_curves(table, findings);
    findings.notes.push_back(note_on_labels(table));
    findings.statistics += fmt::format(
        "The AUC's 95% interval is from DeLong's variance on the logit scale, or a jackknife over patients where they "
        "have several exams, and is widened for few patients{}. Shares have Wilson's intervals, adjusted for repeated "
        "patients, and the calibration slope and intercept have robust ones with patients as clusters. {}",
        table.has_folds() ? " and for the dependence between folds" : "",
        std::ranges::any_of(given.targets, &Target::ordered) ? "Kappa has quadratic weights for grades. " : "");
  }

  [[nodiscard]] Cells losses(const FitOptions& options) const override {
    Cells names;
    if (!options.data.labels.empty())
      names.emplace_back(options.learning.balance_classes ? "class-balanced cross-entropy" : "cross-entropy");
    if (!options.data.ordinal.empty()) names.back() += " (with cumulative logits for grades)";
    if (!options.data.slice_labels.empty()) names.emplace_back("the cross-entropy of labelled slices");
    return names;
  }

  [[nodiscard]] std::string after_training(const FitOptions& options, const RunTables& tables) const override {
    if (tables.exams.value().labels.empty()) return "";
    const bool in_folds = options.data.folds > 0;
    const std::string fitted_on =
        in_folds
            ? "For each fold, calibration and any thresholds used the other folds' exams only, and the AUC compares "
              "exams within folds."
            : fmt::format(
                  "For the validation figures, calibration and any thresholds were cross-fitted: each of {} blocks of "
                  "the validation patients took them from the others.",
                  patient_block_count);
    return fmt::format(
        "Probabilities were calibrated by logistic regression on the logits, shrunk towards the model's own. {}{} ",
        on_thresholds(*tables.exams), fitted_on);
  }
};

}  // namespace

const Targets& label_targets() {
  static const LabelTargets targets;
  return targets;
}

}  // namespace mri
