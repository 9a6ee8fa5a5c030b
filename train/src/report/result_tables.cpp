#include <fmt/format.h>

#include <set>

#include "base/internal/files.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/format.h"
#include "train/src/report/sections.h"
#include "train/src/statistics/figures.h"

namespace mri {
namespace {

std::string positives_of(const LabelScore& score) {
  return fmt::format("{} / {}", score.positives, score.positives + score.negatives);
}

std::string threshold_cell(const ScoredTable& table, size_t label, const LabelScore& score) {
  return table.follows_class(label) ? "likeliest class" : format_figure(score.threshold);
}

// Some of a table's exams, and what follows a label's name in their rows.
struct Subset {
  std::string suffix;
  std::vector<int> rows;
};

// `title` is empty for the table as a whole, and `file` follows the names of its files.
void add_score_tables(Json& tables, const ScoredTable& table, const std::vector<Subset>& subsets,
                      const std::string& title, const std::string& file, bool of_folds = false) {
  std::vector<Cells> ranks, calls, classes, outcomes;
  for (const auto& [suffix, rows] : subsets) {
    size_t label = 0;
    for (const LabelScore& one : of_folds ? score_fold(table, rows) : score_labels(table, rows)) {
      ranks.push_back({one.label + suffix, positives_of(one), format_estimate(one.auc),
                       format_estimate(one.average_precision), format_figure(one.brier),
                       format_figure(one.calibration_slope)});
      calls.push_back({one.label + suffix, format_estimate(one.sensitivity), format_estimate(one.specificity),
                       format_estimate(one.ppv), format_estimate(one.npv), threshold_cell(table, label++, one)});
    }
    for (const OutcomeScore& one : score_outcomes(table.given(), rows)) {
      for (const Figure& figure : one.figures)
        outcomes.push_back({one.name + suffix, std::to_string(one.exams), figure.key, format_amounts(figure.estimate)});
    }
    for (const TargetScore& one : score_targets(table, rows)) {
      classes.push_back({one.target.name + suffix, format_estimate(one.auc), format_estimate(one.accuracy),
                         format_estimate(one.balanced_accuracy), format_estimate(one.macro_f1),
                         format_estimate(one.kappa) + (one.target.ordered ? quadratic_suffix : "")});
    }
  }
  if (!outcomes.empty())
    tables.push_back(table_of("outcomes" + file, title, {"Outcome", "Exams", "Figure", "Value"}, outcomes));
  if (ranks.empty()) return;
  tables.push_back(table_of("results" + file, title,
                            {"Label", "Positive / all", "AUC", "Average precision", "Brier", "Calibration slope"},
                            ranks));
  tables.push_back(table_of("calls" + file, "",
                            {"Label", "Sensitivity", "Specificity", "PPV", "NPV",
                             of_folds ? "The fold's threshold" : "Threshold for new exams"},
                            calls));
  if (classes.empty()) return;
  tables.push_back(table_of("classes" + file, "",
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

// Each of its rows begins so.
Cells fold_cells(const ModelResult& model, const std::vector<Exam>& exams) {
  int count = 0;
  std::set<std::string_view> patients;
  for (const Exam& exam : exams) {
    if (exam.fold != model.fold) continue;
    ++count;
    patients.insert(exam.patient);
  }
  return {std::to_string(model.fold), std::to_string(count), std::to_string(patients.size()),
          fmt::format("{} of {}", model.kept_epoch, model.epochs_run)};
}

Cells operator+(Cells first, const Cells& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

const Cells fold_head = {"Fold", "Exams", "Patients", "Kept epoch"};

Json fold_table(const ScoredTable& table, const FitResult& result) {
  auto rows_of = rows_by_fold(table.given());
  std::vector<Cells> rows;
  for (const ModelResult& model : result.models) {
    size_t label = 0;
    for (const LabelScore& one : score_fold(table, rows_of[model.fold])) {
      rows.push_back(fold_cells(model, table.given().exams) +
                     Cells{one.label, positives_of(one), format_estimate(one.auc), threshold_cell(table, label++, one),
                           format_figure(one.sensitivity.value), format_figure(one.specificity.value)});
    }
  }
  return table_of("folds", "Folds",
                  fold_head + Cells{"Label", "Positive / all", "AUC", "Threshold", "Sensitivity", "Specificity"}, rows);
}

Json outcome_fold_table(const Predictions& table, const FitResult& result) {
  auto rows_of = rows_by_fold(table);
  std::vector<Cells> rows;
  for (const ModelResult& model : result.models) {
    for (const OutcomeScore& one : score_outcomes(table, rows_of[model.fold]))
      rows.push_back(fold_cells(model, table.exams) +
                     Cells{one.name, one.figures.at(0).key, format_amounts(one.figures[0].estimate)});
  }
  return table_of("outcome-folds", "Outcomes by fold", fold_head + Cells{"Outcome", "Figure", "Value"}, rows);
}

}  // namespace

Json added_value_table(const AddedValue& added) {
  std::vector<Cells> rows;
  rows.reserve(added.figures.size());
  for (const FigureDifference& one : added.figures) {
    rows.push_back({one.name, one.key, format_amount(one.ours), format_amount(one.other),
                    format_amounts(one.difference), one.p_value ? fmt::format("{:.3g}", *one.p_value) : "undefined"});
  }
  return table_of("covariates", "What the scans add",
                  {"Target", "Figure", "Scans and covariates", "Covariates alone", "Paired difference", "p"}, rows);
}

Json simple_model_tables(const std::filesystem::path& run) {
  std::vector<Cells> rows;
  for (const auto& [name, file] :
       {std::pair("Ridge on pixels", pixels_table), {"Ridge on frozen features", features_table}}) {
    if (!exists(run / file)) continue;
    for (const FigureDifference& one : headline_differences(run, file))
      rows.push_back(
          {one.name, one.key, format_amount(one.ours), name, format_amount(one.other), format_amounts(one.difference)});
  }
  std::ranges::stable_sort(rows, {}, [](const Cells& row) { return row.front(); });
  if (rows.empty()) return Json::array();
  return Json::array(
      {table_of("simple-models", "Against simple models",
                {"Target", "Figure", "The model", "Simple model", "Its figure", "Paired difference"}, rows)});
}

Json result_tables(const ScoredTable& table, const FitResult& result) {
  const Predictions& given = table.given();
  Json tables = Json::array();
  add_score_tables(tables, table, {{"", every_row(given)}}, "", "");
  for (const TargetScore& target : score_targets(table, every_row(given))) tables.push_back(confusion_table(target));
  if (table.has_folds() && !given.labels.empty()) tables.push_back(fold_table(table, result));
  if (table.has_folds() && !given.outcomes.empty()) tables.push_back(outcome_fold_table(given, result));
  for (size_t group = 0; group < given.groups.size(); ++group) {
    std::vector<Subset> subsets;
    for (const auto& [value, rows] : rows_by_group(given, group))
      subsets.push_back({", " + (value.empty() ? "not given" : value), rows});
    add_score_tables(tables, table, subsets, "By " + given.groups[group], "-by-" + file_name_for(given.groups[group]),
                     names_folds(table, group));
  }
  return tables;
}

Json result_tables(const Segmentations& segmentations, const FitResult& result, const std::string& prefix) {
  Cells head = {"Class", "Exams with it", "Mean Dice"};
  for (const MaskFigure& figure : std::span(mask_figures()).subspan(1)) head.emplace_back(figure.title);
  const auto add_rows = [](const Cells& start, const Segmentations& some, std::vector<Cells>& rows) {
    for (const ClassScore& one : score(some)) {
      Cells& row = rows.emplace_back(start + Cells{one.name, std::to_string(one.exams)});
      for (const MaskFigure& figure : mask_figures()) row.push_back(format_estimate(one.*figure.mean));
    }
  };
  std::vector<Cells> all, by_fold;
  add_rows({}, segmentations, all);
  Json tables = Json::array({table_of(prefix + "results", prefix.empty() ? "" : "Masks", head, all)});
  for (const ModelResult& model : result.models) {
    std::vector<size_t> rows;
    for (size_t row = 0; row < segmentations.exams.size(); ++row) {
      if (segmentations.exams[row].fold == model.fold) rows.push_back(row);
    }
    add_rows(fold_cells(model, segmentations.exams), rows_of(segmentations, rows), by_fold);
  }
  if (result.models.size() > 1) tables.push_back(table_of(prefix + "folds", "Folds", fold_head + head, by_fold));
  for (size_t group = 0; group < segmentations.groups.size(); ++group) {
    const std::string& name = segmentations.groups[group];
    std::vector<Cells> rows;
    for (const auto& [value, part] : split_by_group(segmentations, group))
      add_rows({value.empty() ? "not given" : value}, part, rows);
    tables.push_back(table_of(prefix + "results-by-" + file_name_for(name), "By " + name, Cells{name} + head, rows));
  }
  return tables;
}

}  // namespace mri
