// The report of a table from any tool, alone or ranked among others.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/internal/files.h"
#include "mri/train/report.h"
#include "mri/train/target_kinds.h"
#include "train/internal/run/layout.h"
#include "train/src/report/cohort.h"
#include "train/src/report/outline.h"
#include "train/src/statistics/headlines.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

std::string title_of(const ModelRanking& ranking) { return target_in_words(ranking.target, ranking.key); }

std::string verdict_of(const ModelRanking& ranking, const std::string& first) {
  const auto own = std::ranges::find(ranking.models, first, &RankedModel::name);
  Cells better, worse;
  for (const RankedModel& model : ranking.models) {
    if (model.p_holm && *model.p_holm < 0.05)
      ((model.difference.value < 0.0) == ranking.higher_is_better ? better : worse).push_back(model.name);
  }
  if (std::ranges::none_of(ranking.models, [](const RankedModel& model) { return model.p_value.has_value(); }))
    return fmt::format("For {}, these exams allow no test between the models.", title_of(ranking));
  Cells clauses;
  if (!worse.empty()) clauses.push_back("better than " + listed(worse));
  if (!better.empty()) clauses.push_back("worse than " + listed(better));
  return fmt::format("By {} for {}, it ranks {} of {}, and {}.", name_of_figure(ranking.key), title_of(ranking),
                     own->rank, ranking.models.size(),
                     clauses.empty() ? "these exams show no difference" : "is significantly " + listed(clauses));
}

void add_ranking(const Rankings& rankings, Page& page) {
  constexpr size_t most_verdicts = 3;
  Section own{section::ranking, "Ranking"};
  std::vector<TableRow> rows;
  for (const ModelRanking& ranking : rankings.targets) {
    const std::string figure = capitalised(name_of_figure(ranking.key));
    Forest forest{"ranking-" + file_name_for(ranking.target), title_of(ranking), figure};
    for (const RankedModel& model : ranking.models) {
      const bool is_first = model.name == page.name;
      forest.lines.push_back({model.name, model.figure, is_first});
      rows.push_back(TableRow{ranking.target, TableCell(ranking.key, figure), std::to_string(model.rank), model.name,
                              amount_cell(model.figure)} +
                     (is_first ? TableRow(3, "")
                               : TableRow{amount_cell(model.difference), p_cell(model.p_value), p_cell(model.p_holm)}));
    }
    own.plots.push_back(lay_out(forest));
    if (rankings.targets.size() <= most_verdicts) page.lead.push_back(verdict_of(ranking, page.name));
  }
  own.tables.push_back(table_of(
      "ranking", "", {"Target", "Figure", "Rank", "Model", "Value", "Paired difference", "p", "p after Holm"}, rows,
      fmt::format("A difference is {} less the other, on the same exams. Holm's correction is over the comparisons of "
                  "one target, and the intervals have none.",
                  page.name)));
  Json& others = page.sections.front().plots;
  others.insert(others.begin(), page.main_plot.begin(), page.main_plot.end());
  page.main_plot = Json::array({own.plots.front()});
  own.plots.erase(0);
  page.sections.insert(page.sections.begin(), own);
}

std::vector<ModelResult> folds_in(const std::vector<Exam>& exams) {
  std::set<int> folds;
  for (const Exam& exam : exams) folds.insert(exam.fold.value_or(0));
  std::vector<ModelResult> models;
  models.reserve(folds.size());
  for (const int fold : folds) models.push_back({fold});
  return models;
}

std::filesystem::path write_table_report(const std::filesystem::path& out, const std::string& name,
                                         const RunTables& tables, const Manifest& manifest, const Cells& caveats,
                                         const Rankings& rankings) {
  check_new_folder(out, "--out");
  const std::vector<ModelResult> folds = folds_in(manifest.exams);
  const Findings findings = findings_of(tables, folds, caveats);
  const std::string scored =
      count_exams(manifest.exams) + (folds.size() > 1 ? fmt::format(", in {} folds", folds.size()) : "");
  Page page = start_page(name, fmt::format("Predictions for {}.", scored), tables, findings);
  page.sections.push_back(exams_section({{}, {{"that another table lacks", rankings.only_first.size()}}}, tables,
                                        summarise_data({manifest, {}, {}}, false)));
  std::string methods = fmt::format("We scored predictions for {}. {}", scored, findings.statistics);
  if (!rankings.targets.empty()) {
    add_ranking(rankings, page);
    methods +=
        "Models were compared on the same exams by two-sided paired tests: DeLong's for the AUC, and otherwise "
        "or with repeated patients a jackknife over patients. P-values were corrected by Holm's method. ";
  }
  page.sections.push_back(
      {.id = section::methods,
       .title = "Methods",
       .paragraphs = {methods + fmt::format("The software was mri-train {}.", MRI_VERSION)},
       .notes = {"A table cannot tell whether its model had seen these exams. A paper must say so."}});
  page.sections.push_back(checklist_section(page));
  write_page(out, page);
  return out / "report.html";
}

}  // namespace

std::filesystem::path write_report(const std::filesystem::path& out, const NamedTable<Predictions>& model,
                                   const Rankings& rankings) {
  const Predictions& table = model.table;
  Manifest manifest{{}, table.labels, table.exams, {}, table.groups, table.outcomes};
  for (Outcome& outcome : manifest.outcomes) {
    for (size_t column = 1; column < outcome.columns.size(); ++column)
      outcome.columns[column] = outcome.name() + target_kinds().at(outcome.kind).truth_columns.at(column);
  }
  for (const std::string& label : table.labels) {
    if (!is_a_class(table, label)) manifest.targets.push_back({label});
  }
  for (const ClassLabels& classes : class_labels_of(table)) manifest.targets.push_back(classes.target);
  return write_table_report(out, model.name, {table}, manifest, table.caveats, rankings);
}

std::filesystem::path write_report(const std::filesystem::path& out, const NamedTable<Segmentations>& model,
                                   const Rankings& rankings) {
  const Segmentations& table = model.table;
  return write_table_report(out, model.name, {{}, table}, {{}, {}, table.exams, {}, table.groups}, table.caveats,
                            rankings);
}

}  // namespace mri
