#include <fmt/format.h>

#include <algorithm>

#include "mri/train/format.h"
#include "train/internal/run/layout.h"
#include "train/src/report/sections.h"
#include "train/src/run/added_value.h"
#include "train/src/statistics/headlines.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

TableRow target_and_ours(const FigureDifference& one) {
  return {one.name, TableCell(one.key, capitalised(name_of_figure(one.key))),
          TableCell(format_amount(one.ours), rounded({one.ours}))};
}

TableRow other_and_difference(const FigureDifference& one) {
  return {TableCell(format_amount(one.other), rounded({one.other})), amount_cell(one.difference)};
}

Json added_value_table(const AddedValue& added) {
  std::vector<TableRow> rows;
  rows.reserve(added.figures.size());
  for (const FigureDifference& one : added.figures)
    rows.push_back(target_and_ours(one) + other_and_difference(one) + TableRow{p_cell(one.p_value)});
  return table_of("covariates", "What the scans add",
                  {"Target", "Figure", "Scans and covariates", "Covariates alone", "Paired difference", "p"}, rows,
                  "The covariates alone are a linear model with the same loss, trained and scored on the same exams.");
}

void add_simple_models(const std::filesystem::path& run, Json& tables) {
  std::vector<TableRow> rows;
  for (const auto& [name, file] :
       {std::pair("Ridge on pixels", pixels_table), {"Ridge on frozen features", features_table}}) {
    if (!exists(run / file)) continue;
    for (const FigureDifference& one : headline_differences(run, file))
      rows.push_back(target_and_ours(one) + TableRow{name} + other_and_difference(one));
  }
  std::ranges::stable_sort(rows, {}, [](const TableRow& row) { return row.front().text; });
  if (rows.empty()) return;
  tables.push_back(table_of("simple-models", "Against simple models",
                            {"Target", "Figure", "The model", "Simple model", "Its figure", "Paired difference"}, rows,
                            "Each is trained and scored on the same exams as the model, with any covariates. The "
                            "pixels are each stack averaged down to 16 \u00d7 16 \u00d7 16."));
}

Json candidate_table(const FitResult& result) {
  std::vector<TableRow> rows;
  rows.reserve(result.candidates.size());
  for (const auto& [name, seconds, score, weight] : result.candidates)
    rows.push_back({name, fmt::format("{:.1f}", seconds), format_figure(score), fmt::format("{:.2f}", weight)});
  return table_of("candidates", "What the blend holds", {"Candidate", "Seconds", "Held-out score", "Weight"}, rows,
                  "Each score is from training exams that the candidate did not learn from: the mean over targets of "
                  "the AUC, or of an outcome's metric on a like scale.");
}

}  // namespace

Section comparisons_section(const std::filesystem::path& run, const FitOptions& options, const FitResult& result,
                            const Json& baselines) {
  Section own{"comparisons", "Against simpler models"};
  if (!options.data.covariates.empty()) {
    const AddedValue added = what_scans_add(run);
    own.paragraphs = added.verdicts;
    own.details.push_back(added_value_table(added));
  }
  for (Json table : baselines) {
    table["note"] =
        "A model that does no better than one of these may have learned how the exams were acquired, and not the "
        "finding.";
    own.tables.push_back(table);
  }
  add_simple_models(run, own.tables);
  if (result.candidates.size() > 1) own.details.push_back(candidate_table(result));
  return own;
}

}  // namespace mri
