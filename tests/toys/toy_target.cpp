// A kind of target: an amount, learned on the scale of the training exams.

#include <cmath>

#include "mri/train/target_kinds.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

Numbers read_amount(const std::vector<std::string>& /*names*/, const std::vector<std::string_view>& cells) {
  if (const std::optional<double> number = parse_number(cells[0])) return {*number};
  if (is_unknown(cells[0])) return {NAN};
  throw Error("has " + shown(cells[0]) + " for an amount. Use a number or an empty cell.");
}

Numbers centre_and_range(const std::vector<Numbers>& truths) {
  const auto [low, high] = std::ranges::minmax(truths);
  return {std::midpoint(low[0], high[0]), std::max(high[0] - low[0], 1e-9)};
}

Jackknife mean_error(const std::vector<OutcomeCase>& cases) {
  double sum = 0;
  for (const OutcomeCase& one : cases) sum += std::abs(one.predicted[0] - one.truth[0]);
  return {sum / static_cast<double>(cases.size())};
}

std::vector<Plot> scatter(const std::vector<OutcomeCase>& cases) {
  Plot plot{"amounts", "Amounts", "True", "Guessed"};
  for (const OutcomeCase& one : cases) plot.curves.push_back({"", {{one.truth[0], one.predicted[0]}}});
  return {plot};
}

[[maybe_unused]] const bool target_added = target_kinds().add({
    .name = "amount",
    .placeholder = "A,B",
    .help = "Columns that hold an amount",
    .predicted_columns = {"_guess"},
    .read = read_amount,
    .fit_constants = centre_and_range,
    .goals = [](const Numbers& truth,
                const Numbers& scale) { return std::vector<Goal>{{(truth[0] - scale[0]) / scale[1]}}; },
    .loss_name = "squared error",
    .decode = [](const Numbers& outputs, const Numbers& scale,
                 const Numbers& /*times*/) { return Numbers{scale[0] + outputs[0] * scale[1]}; },
    .figures =
        [](const std::vector<OutcomeCase>& cases) { return std::vector<Figure>{{"error", {mean_error(cases).value}}}; },
    .headline = mean_error,
    .metric = "Error",
    .higher_is_better = false,
    .to_maximise = [](double error, const Numbers& scale) { return 1 / (1 + error / scale[1]); },
    .plots = scatter,
});

}  // namespace
}  // namespace mri
