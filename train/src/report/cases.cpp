#include "train/src/report/cases.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/internal/png.h"
#include "train/internal/run/results.h"
#include "train/internal/statistics/format.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/inference/evidence.h"
#include "train/src/inference/pictures.h"
#include "train/src/run/layout.h"
#include "train/src/run/model_file.h"
#include "train/src/step/evaluation.h"
#include "train/src/tasks/segmentation.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/prepare/regrid.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_cases = 6;

struct Case {
  double error;
  std::string id;
  int64_t label;
  std::string verdict;
  std::string detail;
};

// What Case's exam looks like: a slice of one stack, twice.
struct View {
  size_t series = 0;
  int64_t slice = 0;
  std::array<at::Tensor, 2> pictures = {};
};

std::vector<Case> wrong_calls(const Predictions& predictions) {
  const ScoredTable table(predictions);
  std::vector<Case> cases;
  for (const int row : every_row(predictions)) {
    for (size_t label = 0; label < predictions.labels.size(); ++label) {
      const float truth = predictions.exams[row].labels[label];
      if (!is_positive(truth) && !is_negative(truth)) continue;
      const double probability = table.probabilities()[row][label];
      const bool wrong = (probability >= table.threshold(row, label).value_or(0.5)) != is_positive(truth);
      cases.push_back({std::abs(truth - probability) + (wrong ? 1 : 0), predictions.exams[row].id,
                       static_cast<int64_t>(label),
                       !wrong               ? "Right"
                       : is_positive(truth) ? "Missed"
                                            : "False alarm",
                       fmt::format("{}: labelled {}, probability {:.2f}", predictions.labels[label],
                                   is_positive(truth) ? "positive" : "negative", probability)});
    }
  }
  return cases;
}

std::vector<Case> poor_masks(const Segmentations& segmentations) {
  std::vector<Case> cases;
  for (size_t row = 0; row < segmentations.exams.size(); ++row) {
    const double lowest = std::ranges::min(segmentations.dice[row], {}, [](std::optional<double> dice) {
                            return dice.value_or(1);
                          }).value_or(1);
    cases.push_back({1 - lowest, segmentations.exams[row].id, 0, fmt::format("Dice {:.2f}", lowest),
                     format_by_label(segmentations.classes, segmentations.dice[row])});
  }
  return cases;
}

View view_evidence(Model& model, const Batch& batch, const std::vector<CachedStack>& stacks, int64_t label) {
  const Evidence evidence = find_evidence({&dynamic_cast<Classifier&>(model)}, batch, {label}).front();
  View view{.slice = evidence.shares.argmax().item<int64_t>()};
  const at::Tensor heat = evidence.heat[view.slice];
  while (view.slice >= stacks[view.series].depth) view.slice -= stacks[view.series++].depth;
  const at::Tensor plain = draw_slice(stacks[view.series], view.slice);
  view.pictures = {plain, with_heat(plain, heat)};
  return view;
}

View view_masks(Model& model, const Batch& batch, const CachedStack& stack, int min_component) {
  const at::NoGradGuard no_grad;
  const at::Tensor predicted = choose_classes(model.forward(batch), batch.owners, min_component).cpu();
  const at::Tensor truth = batch.masks.cpu();
  const auto slice = (predicted != truth).sum({1, 2}).argmax().item<int64_t>();
  const at::Tensor plain = draw_slice(stack, slice);
  return {0, slice, {with_mask(plain, truth[slice]), with_mask(plain, predicted[slice])}};
}

// The patient's directions at the left, the top and the right of a picture.
Cells directions_of(Plane plane) {
  if (plane == Plane::unknown) return {"", "", ""};
  if (plane == Plane::sagittal) return {"A", "S", "P"};
  return {"R", plane == Plane::axial ? "A" : "S", "L"};
}

}  // namespace

Json worst_cases(const fs::path& run, const Dataset& dataset, const FitOptions& options, at::Device device, Log& log) {
  Json shown = Json::array();
  if (!can_encode_png()) return shown;
  const bool masks = options.data.segment;
  std::vector<Case> cases = masks ? poor_masks(read_segmentations(run / "predictions.csv"))
                                  : wrong_calls(read_results(run / "predictions.csv"));
  std::ranges::stable_sort(cases, std::greater{}, &Case::error);
  if (cases.size() > most_cases) cases.resize(most_cases);

  std::map<std::optional<int>, std::shared_ptr<Model>> models;
  for (const Case& one : cases) {
    const std::vector<Exam>& exams = dataset.manifest.exams;
    const auto exam = static_cast<int>(std::ranges::find(exams, one.id, &Exam::id) - exams.begin());
    // The model that validated the exam, and so never trained on it.
    std::shared_ptr<Model>& model = models[exams.at(exam).fold];
    if (!model)
      model = load_model(model_folder(run, exams[exam].fold) / "best.safetensors", options.model.custom_encoder).model;
    model->to(device);
    const std::vector<CachedStack>& stacks = dataset.stacks[exam];
    View view;
    for_each_batch(dataset, {exam}, one_by_one(device, options), "Drawing the report", log, [&](const Batch& batch) {
      view = masks ? view_masks(*model, batch, stacks.front(), options.min_component)
                   : view_evidence(*model, batch, stacks, one.label);
    });
    const CachedStack& stack = stacks[view.series];
    shown.push_back(
        {{"id", one.id},
         {"verdict", one.verdict},
         {"detail", one.detail},
         {"place", fmt::format("{}slice {} of {}", stacks.size() > 1 ? dataset.manifest.series[view.series] + ", " : "",
                               index_in_scan(entry_of(stack).provenance, view.slice) + 1, stack.depth)},
         {"directions", directions_of(stack.plane)},
         {"pictures", Cells{data_uri(as_png(view.pictures[0])), data_uri(as_png(view.pictures[1]))}}});
  }
  return shown;
}

}  // namespace mri
