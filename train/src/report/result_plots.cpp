#include <fmt/format.h>

#include <algorithm>

#include "base/internal/files.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/src/report/plot.h"
#include "train/src/report/sections.h"
#include "train/src/statistics/auc.h"
#include "train/src/statistics/curves.h"

namespace mri {

Json result_plots(const ScoredTable& table) {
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
    for (const auto& [recall, right] : precision_curve(ranking))
      shares.points.insert(shares.points.end(), {{std::exchange(found, recall), right}, {recall, right}});

    Curve& bins = calibration.curves.emplace_back(Curve{name, {}, label, false, true});
    for (const CalibrationBin& bin :
         calibration_bins(ranking, std::clamp(static_cast<int>(ranking.cases.size()) / 15, 3, 10)))
      bins.points.push_back({bin.probability, bin.frequency});
  }
  const Predictions& given = table.given();
  Json plots = given.labels.empty() ? Json::array() : Json{lay_out(roc), lay_out(precision), lay_out(calibration)};
  for (size_t outcome = 0; outcome < given.outcomes.size(); ++outcome) {
    const TargetKind& kind = target_kinds().at(given.outcomes[outcome].kind);
    for (Plot& plot : kind.plots(outcome_cases(given, outcome, every_row(given)))) {
      plot.file += "-" + file_name_for(given.outcomes[outcome].name());
      plot.title += ": " + given.outcomes[outcome].name();
      plots.push_back(lay_out(plot));
    }
  }
  return plots;
}

}  // namespace mri
