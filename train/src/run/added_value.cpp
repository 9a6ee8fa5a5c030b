#include "train/src/run/added_value.h"

#include <fmt/format.h>

#include "mri/train/format.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/results.h"
#include "train/src/pages/tables.h"
#include "train/src/statistics/headlines.h"

namespace mri {
namespace {

std::string verdict_on(const FigureDifference& figure) {
  const Estimate& difference = figure.difference;
  if (!figure.p_value)
    return fmt::format("For {}, these exams cannot tell whether the scans add to the covariates.", figure.name);
  const bool adds = difference.low && (figure.higher_is_better ? *difference.low > 0 : *difference.high < 0);
  return fmt::format("For {}, the scans add {}: {} {} against {} by the covariates alone, a difference of {}, p {}.",
                     figure.name, adds ? "to the covariates" : "nothing that these exams can show",
                     name_of_figure(figure.key), rounded({figure.ours}), rounded({figure.other}), rounded(difference),
                     format_p(figure.p_value));
}

}  // namespace

std::vector<FigureDifference> headline_differences(const std::filesystem::path& run, const char* table) {
  return headline_differences(compare(read_results(run / "predictions.csv"), read_results(run / table)));
}

AddedValue what_scans_add(const std::filesystem::path& run) {
  AddedValue added{headline_differences(run, covariates_table), {}};
  for (const FigureDifference& figure : added.figures) added.verdicts.push_back(verdict_on(figure));
  return added;
}

}  // namespace mri
