#include "train/src/statistics/format.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "volumes/src/tables/cells.h"

namespace mri {
namespace {

using Json = nlohmann::ordered_json;

void put(Json& object, const std::string& name, const Estimate& estimate) {
  object[name] = estimate.value;
  object[name + "_low"] = estimate.low;
  object[name + "_high"] = estimate.high;
}

Json as_json(const std::vector<LabelScore>& scores) {
  Json labels = Json::object();
  for (const LabelScore& score : scores) {
    Json& label = labels[score.label];
    put(label, "auc", score.auc);
    label.update(
        {{"auc_variance", score.auc_variance}, {"positives", score.positives}, {"negatives", score.negatives}});
    put(label, "average_precision", score.average_precision);
    label["threshold"] = score.threshold;
    put(label, "sensitivity", score.sensitivity);
    put(label, "specificity", score.specificity);
    label.update({{"brier", score.brier},
                  {"calibration_error", score.calibration_error},
                  {"calibration_slope", score.calibration_slope},
                  {"calibration_intercept", score.calibration_intercept}});
  }
  return labels;
}

std::string as_text(const LabelScore& score, std::string_view where) {
  return fmt::format(
      "{}{}: AUC {}, {} positive and {} negative exams\n"
      "  average precision {}\n"
      "  sensitivity {} and specificity {}, at a threshold of {}\n"
      "  Brier score {}, calibration error {}, calibration slope {}\n",
      score.label, where, format_estimate(score.auc), score.positives, score.negatives,
      format_estimate(score.average_precision), format_estimate(score.sensitivity), format_estimate(score.specificity),
      format_figure(score.threshold), format_figure(score.brier), format_figure(score.calibration_error),
      format_figure(score.calibration_slope));
}

std::string finish(Json result, std::string text, const std::vector<std::string>& caveats, bool json) {
  result["caveats"] = caveats;
  if (json) return result.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  return text += "Brackets hold 95% intervals.\n";
}

}  // namespace

std::string format_figure(std::optional<double> value) { return value ? fmt::format("{:.3f}", *value) : "undefined"; }

std::string format_estimate(const Estimate& estimate) {
  return format_figure(estimate.value) +
         (estimate.low ? fmt::format(" ({:.3f} to {:.3f})", *estimate.low, *estimate.high) : "");
}

std::string format_scores(const Predictions& predictions, const Comparison* comparison, bool json) {
  const std::vector<LabelScore> scores = score(predictions);
  Json result = {{"exams", predictions.exams.size()}, {"labels", as_json(scores)}};
  std::string text;
  for (size_t label = 0; label < scores.size(); ++label) {
    text += as_text(scores[label], "");
    if (comparison == nullptr) continue;
    const Difference& difference = comparison->labels[label];
    Json& object = result["labels"][difference.label];
    object["other_auc"] = difference.other_auc;
    put(object, "auc_difference", difference.auc_difference);
    object["p_value"] = difference.p_value;
    text += fmt::format("  against the other's AUC of {}: difference {}, p {}\n", format_figure(difference.other_auc),
                        format_estimate(difference.auc_difference),
                        difference.p_value ? fmt::format("= {:.3g}", *difference.p_value) : "undefined");
  }
  for (size_t group = 0; group < predictions.groups.size(); ++group) {
    for (const auto& [value, of_value] : score_by(predictions, group)) {
      result["by"][predictions.groups[group]][value]["labels"] = as_json(of_value);
      for (const LabelScore& one : of_value)
        text += as_text(one, fmt::format(", {} {}", predictions.groups[group], shown(value)));
    }
  }
  if (comparison != nullptr)
    result["unmatched"] = {{"file", comparison->only_ours}, {"against", comparison->only_other}};
  return finish(std::move(result), std::move(text), predictions.caveats, json);
}

std::string format_scores(const Segmentations& segmentations, bool json) {
  Json result = {{"exams", segmentations.exams.size()}, {"labels", Json::object()}};
  std::string text;
  for (const ClassScore& one : score(segmentations)) {
    put(result["labels"][one.name], "dice", one.dice);
    result["labels"][one.name]["exams"] = one.exams;
    text += fmt::format("Class {}: Dice {}, the mean of {} exams\n", one.name, format_estimate(one.dice), one.exams);
  }
  return finish(std::move(result), std::move(text), segmentations.caveats, json);
}

}  // namespace mri
