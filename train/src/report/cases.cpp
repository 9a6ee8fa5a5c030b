#include "train/src/report/cases.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/internal/png.h"
#include "mri/train/target_kinds.h"
#include "train/src/inference/case_view.h"
#include "train/src/inference/explain.h"
#include "train/src/inference/masks.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

struct Case {
  double error;
  std::string id;
  std::string target;  // whose heat map it shows; empty for none
  std::string verdict;
  std::string detail;
};

std::vector<Case> wrong_calls(const Predictions& predictions) {
  const ScoredTable table(predictions);
  std::vector<bool> is_class(predictions.labels.size());
  for (const ClassLabels& classes : table.classes()) {
    for (const size_t label : classes.labels) is_class[label] = true;
  }
  std::vector<Case> cases;
  for (const int row : every_row(predictions)) {
    for (const ClassLabels& classes : table.classes()) {
      const auto is_true = [&](size_t label) { return is_positive(predictions.exams[row].labels[label]); };
      const size_t truth = std::ranges::find_if(classes.labels, is_true) - classes.labels.begin();
      if (truth == classes.labels.size()) continue;
      const size_t called = table.called_class(row, classes);
      const std::vector<double>& probabilities = table.probabilities()[row];
      cases.push_back({1 - probabilities[classes.labels[truth]] + (called == truth ? 0 : 1), predictions.exams[row].id,
                       predictions.labels[classes.labels[called]], called == truth ? "Right" : "Wrong",
                       fmt::format("{}: truly {}, called {} with probability {:.2f}", classes.target.name,
                                   classes.target.classes[truth], classes.target.classes[called],
                                   probabilities[classes.labels[called]])});
    }
    for (size_t label = 0; label < predictions.labels.size(); ++label) {
      const float truth = predictions.exams[row].labels[label];
      if ((!is_positive(truth) && !is_negative(truth)) || is_class[label]) continue;
      const double probability = table.probabilities()[row][label];
      const bool wrong = table.call(row, label).value_or(probability >= 0.5) != is_positive(truth);
      cases.push_back({std::abs(truth - probability) + (wrong ? 1 : 0), predictions.exams[row].id,
                       predictions.labels[label],
                       !wrong               ? "Right"
                       : is_positive(truth) ? "Missed"
                                            : "False alarm",
                       fmt::format("{}: labelled {}, probability {:.2f}", predictions.labels[label],
                                   is_positive(truth) ? "positive" : "negative", probability)});
    }
  }
  return cases;
}

// Of the first outcome that predicts its truth itself.
std::vector<Case> far_values(const Predictions& table) {
  std::vector<Case> cases;
  for (size_t outcome = 0; outcome < table.outcomes.size() && cases.empty(); ++outcome) {
    if (!target_kinds().at(table.outcomes[outcome].kind).has_interval) continue;
    for (const int row : every_row(table)) {
      const std::optional<Numbers> truth = truth_of(table.exams[row], table.outcomes, outcome);
      if (!truth) continue;
      const std::string& name = table.outcomes[outcome].name();
      const double predicted = table.predicted[row][outcome][0], gap = predicted - truth->front();
      cases.push_back(
          {std::abs(gap), table.exams[row].id, name, gap > 0 ? "Too high" : "Too low",
           fmt::format("{}: truly {}, predicted {}", name, rounded({truth->front()}), rounded({predicted}))});
    }
  }
  return cases;
}

std::vector<Case> poor_masks(const Segmentations& segmentations) {
  std::vector<Case> cases;
  for (size_t row = 0; row < segmentations.exams.size(); ++row) {
    const std::vector<std::optional<double>>& all = segmentations.dice[row];
    const auto lowest = std::ranges::min_element(all, {}, [](std::optional<double> dice) { return dice.value_or(2); });
    if (!*lowest) continue;
    const size_t number = lowest - all.begin();
    std::string detail = class_in_words(segmentations.classes[number]);
    if (const MaskFigures own = segmentations.figures.empty() ? MaskFigures() : segmentations.figures[row][number];
        own.ml && own.true_ml)
      detail += fmt::format(": truly {} ml, predicted {} ml", rounded({own.true_ml}), rounded({own.ml}));
    cases.push_back({1 - **lowest, segmentations.exams[row].id, "", fmt::format("Dice {:.2f}", **lowest), detail});
  }
  return cases;
}

// Each exam is shown once.
std::vector<Case> choose_cases(const RunTables& tables) {
  constexpr size_t in_a_row = 3;
  std::vector<Case> chosen;
  std::set<std::string> taken;
  const auto take = [&](std::vector<Case> cases, size_t count, bool are_typical) {
    std::ranges::stable_sort(cases, std::greater{}, &Case::error);
    const size_t end = chosen.size() + count;
    for (size_t place = are_typical ? cases.size() / 2 - 1 : 0; place < cases.size() && chosen.size() < end; ++place) {
      if (!taken.insert(cases[place].id).second) continue;
      chosen.push_back(cases[place]);
      if (are_typical) chosen.back().verdict.insert(0, "Typical: ");
    }
  };
  if (tables.exams)
    take(tables.exams->labels.empty() ? far_values(*tables.exams) : wrong_calls(*tables.exams), 2 * in_a_row, false);
  if (!tables.masks) return chosen;
  const std::vector<Case> masks = poor_masks(*tables.masks);
  const bool alone = chosen.empty();
  take(masks, alone ? 2 * in_a_row : in_a_row, false);
  if (alone && masks.size() >= 3 * in_a_row) take(masks, in_a_row, true);
  return chosen;
}

}  // namespace

Json worst_cases(const RunTables& tables, const Dataset& dataset, const Repetition& repetition, Log& log) {
  // About a byte each, at the worst.
  constexpr int64_t most_pixels = 8'000'000;
  Json shown = Json::array();
  if (!can_encode_png()) return shown;
  const std::vector<Case> cases = choose_cases(tables);
  for (const Case& one : cases) {
    const std::vector<Exam>& exams = dataset.manifest.exams;
    const std::vector alone = {static_cast<int>(std::ranges::find(exams, one.id, &Exam::id) - exams.begin())};
    const std::vector<SavedModel>& models = repetition.models_for(exams.at(alone[0]));
    Evaluation of_masks = repetition.evaluation;
    of_masks.hardware.precision = repetition.precision_of_masks;
    CaseView view(dataset, alone[0]);
    if (tables.masks) {
      const MaskJob job{models, dataset, alone, of_masks};
      fit_in_memory(job, repetition.memory_gb);
      for_each_mask(job, log, [&](int, int64_t series, const PredictedMask& mask) { view.add_mask(series, mask.map); });
    } else {
      for_each_batch(dataset, alone, repetition.evaluation, "Drawing the report", log, [&](const Batch& batch) {
        view.add_heat("Heat map", evidence_for(models, dataset.manifest, batch, {one.target}).front());
      });
    }
    shown.push_back({{"id", one.id},
                     {"verdict", one.verdict},
                     {"detail", one.detail},
                     {"view", view.as_json(most_pixels / std::ssize(cases))}});
  }
  return shown;
}

}  // namespace mri
