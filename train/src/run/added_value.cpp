#include "train/src/run/added_value.h"

#include <fmt/format.h>

#include "mri/train/format.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/results.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

std::string verdict_on(const FigureDifference& figure) {
  const Estimate& difference = figure.difference;
  if (!figure.p_value)
    return fmt::format("For {}, these exams cannot tell whether the scans add to the covariates.", figure.name);
  const bool adds = difference.low && (figure.higher_is_better ? *difference.low > 0 : *difference.high < 0);
  return fmt::format("For {}, the scans add {}: {} {} against {} by the covariates alone, a difference of {}, p {}.",
                     figure.name, adds ? "to the covariates" : "nothing that these exams can show",
                     figure.key == "auc"   ? "AUC"
                     : figure.key == "mae" ? "MAE"
                                           : figure.key,
                     format_amount(figure.ours), format_amount(figure.other), format_amounts(difference),
                     format_p(figure.p_value));
}

}  // namespace

std::vector<FigureDifference> headline_differences(const std::filesystem::path& run, const char* table) {
  const Comparison comparison = compare(read_results(run / "predictions.csv"), read_results(run / table));
  std::vector<FigureDifference> figures;
  const std::vector<std::string> classes = labels_of(comparison.shared.targets);
  for (const Difference& label : comparison.labels) {
    if (find_name(classes, label.label)) continue;
    const std::optional<double> ours =
        label.other_auc ? std::optional(*label.other_auc + *label.auc_difference.value) : std::nullopt;
    figures.push_back({label.label, "auc", true, ours, label.other_auc, label.auc_difference, label.p_value});
  }
  figures.insert(figures.end(), comparison.figures.begin(), comparison.figures.end());
  return figures;
}

AddedValue what_scans_add(const std::filesystem::path& run) {
  AddedValue added{headline_differences(run, covariates_table), {}};
  for (const FigureDifference& figure : added.figures) added.verdicts.push_back(verdict_on(figure));
  return added;
}

}  // namespace mri
