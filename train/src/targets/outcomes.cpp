// Outcomes: targets of the registered kinds, such as numbers and survival.

#include <fmt/format.h>

#include <set>

#include "base/internal/files.h"
#include "mri/train/format.h"
#include "train/src/statistics/figures.h"
#include "train/src/statistics/headlines.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

void introduce_outcome(const Manifest& manifest, size_t outcome, Log& log) {
  int known = 0, events = 0;
  for (const Exam& exam : manifest.exams) {
    const std::optional<Numbers> truth = truth_of(exam, manifest.outcomes, outcome);
    if (!truth || exam.split == Split::test) continue;
    ++known;
    events += truth->back() > 0 ? 1 : 0;
  }
  const bool has_events = target_kinds().at(manifest.outcomes[outcome].kind).is_time_to_event;
  log.note(fmt::format("Outcome {}: known for {} exams{}", manifest.outcomes[outcome].name(), known,
                       has_events ? fmt::format(": {} events, {} censored", events, known - events) : ""));
}

TableCell title_cell(const Figure& figure) { return {figure.key, figure.title.empty() ? figure.key : figure.title}; }

Json outcome_table(const Predictions& table, const Breakdown& by) {
  std::vector<TableRow> cells;
  for (const auto& [suffix, rows] : by.subsets) {
    for (const OutcomeScore& one : score_outcomes(table, rows)) {
      for (const Figure& figure : one.figures)
        cells.push_back(
            {one.name + suffix, std::to_string(one.exams), title_cell(figure), amount_cell(figure.estimate)});
    }
  }
  return table_of("outcomes" + by.file_suffix, "Outcomes" + by.title, {"Outcome", "Exams", "Figure", "Value"}, cells);
}

Json outcome_fold_table(const Predictions& table, const std::vector<ModelResult>& models) {
  auto rows_of = rows_by_fold(table);
  std::vector<TableRow> rows;
  for (const ModelResult& model : models) {
    for (const OutcomeScore& one : score_outcomes(table, rows_of[model.fold]))
      rows.push_back(fold_cells(model, table.exams) +
                     TableRow{one.name, title_cell(one.figures.at(0)), amount_cell(one.figures[0].estimate)});
  }
  return table_of("outcome-folds", "Outcomes by fold", fold_head(models.front()) + Cells{"Outcome", "Figure", "Value"},
                  rows);
}

class OutcomeTargets : public Targets {
 public:
  void introduce(const Dataset& dataset, Log& log) const override {
    for (size_t outcome = 0; outcome < dataset.manifest.outcomes.size(); ++outcome)
      introduce_outcome(dataset.manifest, outcome, log);
  }

  [[nodiscard]] Scores scores(const RunTables& tables) const override {
    Scores headlines;
    for (const OutcomeScore& one : score_outcomes(tables.exams.value()))
      headlines.push_back(one.figures.at(0).estimate.value);
    return headlines;
  }

  void report(const RunTables& tables, const std::vector<ModelResult>& models, Findings& findings) const override {
    const Predictions& given = tables.exams.value();
    if (given.outcomes.empty()) return;
    findings.tables.push_back(outcome_table(given, all_rows_of(given)));
    if (models.size() > 1) findings.details.push_back(outcome_fold_table(given, models));
    for (const Breakdown& by : breakdowns_of(given)) findings.subgroups.push_back(outcome_table(given, by));
    for (const OutcomeScore& one : score_outcomes(given)) {
      findings.lead.push_back(fmt::format("For {}, the {} was {} in {} exams.", one.name,
                                          name_of_figure(one.figures.at(0).key), rounded(one.figures[0].estimate),
                                          one.exams));
    }
    std::set<std::string> kinds;
    for (size_t outcome = 0; outcome < given.outcomes.size(); ++outcome) {
      const TargetKind& kind = target_kinds().at(given.outcomes[outcome].kind);
      if (kinds.insert(kind.name).second) findings.statistics += kind.statistics;
      for (Plot& plot : kind.plots(outcome_cases(given, outcome, every_row(given)))) {
        plot.file += "-" + file_name_for(given.outcomes[outcome].name());
        plot.title += ": " + given.outcomes[outcome].name();
        findings.plots.push_back(plot);
      }
    }
  }

  [[nodiscard]] Cells losses(const FitOptions& options) const override {
    Cells names;
    for (const auto& [kind, columns] : options.data.outcomes) names.push_back(target_kinds().at(kind).loss_name);
    return names;
  }

  [[nodiscard]] std::string after_training(const FitOptions& options, const RunTables& /*tables*/) const override {
    std::string text;
    for (const auto& [kind, columns] : options.data.outcomes) text += target_kinds().at(kind).methods;
    return text;
  }
};

}  // namespace

const Targets& outcome_targets() {
  static const OutcomeTargets targets;
  return targets;
}

}  // namespace mri
