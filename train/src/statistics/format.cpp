#include "mri/train/format.h"

#include "train/internal/statistics/mask_figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "train/src/statistics/caveats.h"
#include "train/src/statistics/figures.h"
#include "train/src/statistics/headlines.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using OrderedJson = nlohmann::ordered_json;

void put(OrderedJson& object, const std::string& name, const Estimate& estimate) {
  object[name] = estimate.value;
  object[name + "_low"] = estimate.low;
  object[name + "_high"] = estimate.high;
}

OrderedJson as_json(const std::vector<LabelScore>& scores, const std::vector<TargetScore>& targets) {
  OrderedJson labels = OrderedJson::object();
  for (const LabelScore& score : scores) {
    OrderedJson& label = labels[score.label];
    put(label, "auc", score.auc);
    label.update(
        {{"auc_variance", score.auc_variance}, {"positives", score.positives}, {"negatives", score.negatives}});
    put(label, "average_precision", score.average_precision);
    label["threshold"] = score.threshold;
    put(label, "sensitivity", score.sensitivity);
    put(label, "specificity", score.specificity);
    put(label, "ppv", score.ppv);
    put(label, "npv", score.npv);
    put(label, "brier", score.brier);
    label["calibration_error"] = score.calibration_error;
    put(label, "calibration_slope", score.calibration_slope);
    put(label, "calibration_intercept", score.calibration_intercept);
  }
  for (const TargetScore& score : targets) {
    OrderedJson& label = labels[score.target.name];
    put(label, "auc", score.auc);
    put(label, "accuracy", score.accuracy);
    put(label, "balanced_accuracy", score.balanced_accuracy);
    put(label, "macro_f1", score.macro_f1);
    put(label, "kappa", score.kappa);
    label["classes"] = score.target.classes;
    label["ordered"] = score.target.ordered;
    label["confusion"] = score.confusion;
  }
  return labels;
}

std::string as_text(const LabelScore& score, std::string_view where, std::string_view calls) {
  return fmt::format(
      "{}{}: AUC {}, {} positive and {} negative exams\n"
      "  average precision {}\n"
      "  sensitivity {} and specificity {}, {}\n"
      "  PPV {} and NPV {}\n"
      "  Brier score {}, calibration error {}, calibration slope {}\n",
      score.label, where, format_estimate(score.auc), score.positives, score.negatives,
      format_estimate(score.average_precision), format_estimate(score.sensitivity), format_estimate(score.specificity),
      calls, format_estimate(score.ppv), format_estimate(score.npv), format_estimate(score.brier),
      format_figure(score.calibration_error), format_estimate(score.calibration_slope));
}

std::string as_text(const TargetScore& score, std::string_view where) {
  std::string text = fmt::format(
      "{}{}: mean AUC {}\n"
      "  accuracy {}, balanced accuracy {}\n"
      "  macro F1 {}, {}kappa {}\n"
      "  exams of each class (rows) by the class that they were called (columns):\n",
      score.target.name, where, format_estimate(score.auc), format_estimate(score.accuracy),
      format_estimate(score.balanced_accuracy), format_estimate(score.macro_f1),
      score.target.ordered ? "quadratic " : "", format_estimate(score.kappa));
  const std::vector<std::string>& classes = score.target.classes;
  const size_t width = 2 + std::max<size_t>(6, std::ranges::max(classes, {}, &std::string::size).size());
  const auto add_row = [&](std::string_view name, const auto& cells) {
    text += fmt::format("{:>{}}", name, width);
    for (const auto& cell : cells) text += fmt::format("{:>{}}", cell, width);
    text += '\n';
  };
  add_row("", classes);
  for (size_t truth = 0; truth < classes.size(); ++truth) add_row(classes[truth], score.confusion[truth]);
  return text;
}

std::string how_called(const ScoredTable& table, const std::vector<int>& rows, size_t label, const LabelScore& score) {
  if (table.follows_class(label)) return "by the class called";
  if (std::ranges::all_of(rows, [&](int row) { return table.threshold(row, label) == score.threshold; }))
    return "at a threshold of " + format_figure(score.threshold);
  return fmt::format("at each {}'s threshold; for new exams it is {}", table.has_folds() ? "fold" : "block",
                     format_figure(score.threshold));
}

// Returns the figures of these rows, and adds them to `text`.
OrderedJson add_figures(const ScoredTable& table, const std::vector<int>& rows, std::string_view where,
                        const Comparison* comparison, std::string& text, bool of_fold = false) {
  const std::vector<LabelScore> scores = of_fold ? score_fold(table, rows) : score_labels(table, rows);
  const std::vector<TargetScore> targets = score_targets(table, rows);
  OrderedJson labels = as_json(scores, targets);
  for (size_t label = 0; label < scores.size(); ++label) {
    text += as_text(scores[label], where, how_called(table, rows, label, scores[label]));
    if (comparison == nullptr) continue;
    const Difference& difference = comparison->labels[label];
    OrderedJson& object = labels[difference.label];
    object["other_auc"] = difference.other_auc;
    put(object, "auc_difference", difference.auc_difference);
    object["p_value"] = difference.p_value;
    text += fmt::format("  against the other's AUC of {}: difference {}, p {}\n", format_figure(difference.other_auc),
                        format_estimate(difference.auc_difference), format_p(difference.p_value));
  }
  const auto add_difference = [&](const std::string& name) {
    if (comparison == nullptr) return;
    const auto own = std::ranges::find(comparison->figures, name, &FigureDifference::name);
    labels[name]["other_" + own->key] = own->other;
    put(labels[name], own->key + "_difference", own->difference);
    labels[name]["p_value"] = own->p_value;
    text += fmt::format("  against the other's {} of {}: difference {}, p {}\n", own->key, format_amount(own->other),
                        format_amounts(own->difference), format_p(own->p_value));
  };
  for (const TargetScore& target : targets) {
    text += as_text(target, where);
    add_difference(target.target.name);
  }
  for (const auto& [name, exams, figures] : score_outcomes(table.given(), rows)) {
    text += fmt::format("{}{}: {} exams\n", name, where, exams);
    labels[name]["exams"] = exams;
    for (const Figure& figure : figures) {
      text += fmt::format("  {} {}\n", figure.key, format_amounts(figure.estimate));
      put(labels[name], figure.key, figure.estimate);
    }
    add_difference(name);
  }
  return labels;
}

OrderedJson add_mask_figures(const Segmentations& table, std::string_view where, const MaskComparison* comparison,
                             std::string& text) {
  OrderedJson labels = OrderedJson::object();
  const std::vector<ClassScore> scores = score(table);
  for (size_t number = 0; number < scores.size(); ++number) {
    const ClassScore& one = scores[number];
    OrderedJson& object = labels[one.name];
    text += fmt::format("Class {}{}: Dice {}, the mean of {} exams\n", one.name, where, format_estimate(one.dice),
                        one.exams);
    for (size_t place = 0; place < mask_figures().size(); ++place) {
      const MaskFigure& figure = mask_figures().at(place);
      const Estimate& mean = one.*figure.mean;
      put(object, figure.key, mean);
      if (place > 0 && mean.value) text += fmt::format("  {} {}\n", figure.title, format_estimate(mean));
      if (comparison == nullptr || comparison->classes[number].empty()) continue;
      const FigureDifference& own = comparison->classes[number][place];
      object["other_" + own.key] = own.other;
      put(object, own.key + "_difference", own.difference);
      object[place == 0 ? "p_value" : own.key + "_p_value"] = own.p_value;
      if (!own.other) continue;
      text += fmt::format("    against the other's {}: difference {}, p {}\n", format_figure(own.other),
                          format_estimate(own.difference), format_p(own.p_value));
    }
    object.update({{"exams", one.exams}, {"one_sided", one.one_sided}});
  }
  return labels;
}

void add_rankings(const Rankings& rankings, OrderedJson& result, std::string& text) {
  for (const auto& [target, key, models, higher_is_better] : rankings.targets) {
    // The figures above say all that there is of two.
    if (!result.contains("unmatched")) text += fmt::format("{}, ranked by {}:\n", target, name_of_figure(key));
    for (const RankedModel& model : models) {
      OrderedJson own = {{"name", model.name}, {"rank", model.rank}};
      put(own, key, model.figure);
      put(own, key + "_difference", model.difference);
      own.update({{"p_value", model.p_value}, {"p_holm", model.p_holm}});
      result["ranking"][target].push_back(own);
      if (result.contains("unmatched")) continue;
      text += fmt::format("  {}. {}: {}", model.rank, model.name, format_amounts(model.figure));
      if (model.difference.value)
        text += fmt::format("; the first table's less this {}, p {}, and after Holm's correction {}",
                            format_amounts(model.difference), format_p(model.p_value), format_p(model.p_holm));
      text += '\n';
    }
  }
  if (!rankings.targets.empty() && !result.contains("unmatched"))
    result["unmatched"] = {{"file", rankings.only_first}, {"against", rankings.only_others}};
}

std::string finish(OrderedJson result, std::string text, const std::vector<std::string>& caveats, bool json, Log& log) {
  for (const std::string& caveat : caveats) log.warn(caveat);
  result["caveats"] = caveats;
  if (json) return result.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
  return text += "Brackets hold 95% intervals.\n";
}

}  // namespace

std::string format_figure(std::optional<double> value) { return value ? fmt::format("{:.3f}", *value) : "undefined"; }

std::string format_estimate(const Estimate& estimate) {
  return format_figure(estimate.value) +
         (estimate.low ? fmt::format(" ({:.3f} to {:.3f})", *estimate.low, *estimate.high) : "");
}

std::string format_amount(std::optional<double> value) {
  return value && *value != 0 && std::abs(*value) < 0.01 ? fmt::format("{:.3g}", *value) : format_figure(value);
}

std::string format_amounts(const Estimate& estimate) {
  if (estimate.low)
    return fmt::format("{} ({} to {})", format_amount(estimate.value), format_amount(estimate.low),
                       format_amount(estimate.high));
  const bool is_count = estimate.value && *estimate.value == std::floor(*estimate.value);
  return is_count ? fmt::format("{:.0f}", *estimate.value) : format_amount(estimate.value);
}

std::string format_p(std::optional<double> p) { return p ? fmt::format("= {:.3g}", *p) : "undefined"; }

std::string format_by_label(const std::vector<std::string>& labels, const std::vector<std::optional<double>>& scores,
                            const std::vector<std::string>& metrics) {
  std::string text;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (i > 0) text += ", ";
    if (!metrics.empty() && (i == 0 || metrics[i] != metrics[i - 1])) text += metrics[i] + ' ';
    text += fmt::format("{} {}", labels[i], format_amount(scores[i]));
  }
  return text;
}

std::string format_scores(const Predictions& predictions, const Comparison* comparison, bool json, Log& log,
                          const Rankings& rankings) {
  const ScoredTable table(predictions);
  std::string text;
  OrderedJson result = {{"exams", predictions.exams.size()},
                        {"labels", add_figures(table, every_row(predictions), "", comparison, text)}};
  for (size_t group = 0; group < predictions.groups.size(); ++group) {
    const std::string& name = predictions.groups[group];
    for (const auto& [value, rows] : rows_by_group(predictions, group))
      result["by"][name][value]["labels"] = add_figures(table, rows, fmt::format(", {} {}", name, shown(value)),
                                                        nullptr, text, names_folds(table, group));
  }
  if (table.has_folds()) {
    result["folds"] = rows_by_fold(predictions).size();
    if (!predictions.labels.empty())
      text += "Exams are compared within folds, and no fold's exams set its calibration or threshold.\n";
  } else if (table.is_cross_fitted() && !predictions.labels.empty()) {
    text += "Each block of patients takes its calibration and threshold from the others.\n";
  }
  if (comparison != nullptr)
    result["unmatched"] = {{"file", comparison->only_ours}, {"against", comparison->only_other}};
  add_rankings(rankings, result, text);
  return finish(std::move(result), std::move(text), caveats_of(table), json, log);
}

std::string format_scores(const Segmentations& segmentations, const MaskComparison* comparison, bool json, Log& log,
                          const Rankings& rankings) {
  std::string text;
  OrderedJson result = {{"exams", segmentations.exams.size()},
                        {"labels", add_mask_figures(segmentations, "", comparison, text)}};
  if (const std::optional<double> correlation = confidence_correlation(segmentations)) {
    result["confidence_correlation"] = *correlation;
    text += fmt::format("Rank correlation of confidence with Dice: {}\n", format_figure(correlation));
  }
  for (size_t group = 0; group < segmentations.groups.size(); ++group) {
    const std::string& name = segmentations.groups[group];
    for (const auto& [value, part] : split_by_group(segmentations, group))
      result["by"][name][value]["labels"] =
          add_mask_figures(part, fmt::format(", {} {}", name, shown(value)), nullptr, text);
  }
  if (comparison != nullptr)
    result["unmatched"] = {{"file", comparison->only_ours}, {"against", comparison->only_other}};
  add_rankings(rankings, result, text);
  return finish(std::move(result), std::move(text), caveats_of(segmentations), json, log);
}

}  // namespace mri
