// The run's model beside its covariates, beside simple models, and taken apart into its candidates.

#include <fmt/format.h>

#include "mri/train/format.h"
#include "train/internal/run/layout.h"
#include "train/src/report/sections.h"

namespace mri {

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

Json candidate_tables(const FitResult& result) {
  if (result.candidates.size() < 2) return Json::array();
  std::vector<Cells> rows;
  rows.reserve(result.candidates.size());
  for (const auto& [name, seconds, score, weight] : result.candidates)
    rows.push_back({name, fmt::format("{:.1f}", seconds), format_figure(score), fmt::format("{:.2f}", weight)});
  return Json::array(
      {table_of("candidates", "What the blend holds", {"Candidate", "Seconds", "Held-out score", "Weight"}, rows)});
}

}  // namespace mri
