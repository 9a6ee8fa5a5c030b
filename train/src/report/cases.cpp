#include "train/src/report/cases.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/internal/png.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/results.h"
#include "train/internal/statistics/format.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/inference/evidence.h"
#include "train/src/inference/masks.h"
#include "train/src/inference/pictures.h"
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
    const std::vector<std::optional<double>>& all = segmentations.dice[row];
    const auto lowest = std::ranges::min_element(all, {}, [](std::optional<double> dice) { return dice.value_or(2); });
    if (!*lowest) continue;
    cases.push_back({1 - **lowest, segmentations.exams[row].id, lowest - all.begin(),
                     fmt::format("Dice {:.2f}", **lowest), format_by_label(segmentations.classes, all)});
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

// `column` is among mask_columns().
View view_masks(const SavedModel& saved, const Batch& batch, const Dataset& dataset, int64_t column) {
  const std::vector<CachedStack>& stacks = dataset.stacks[batch.exams.front()];
  const auto series = static_cast<size_t>(masked_series(dataset).at(column / dataset.mask_values.size()));
  int64_t first = 0;
  for (size_t earlier = 0; earlier < series; ++earlier) first += stacks[earlier].depth;
  const at::NoGradGuard no_grad;
  const auto own = [&](const at::Tensor& all) { return all.narrow(0, first, stacks[series].depth).cpu(); };
  const at::Tensor predicted = own(choose_classes(saved.model->outputs(batch).mask_logits.at(0), batch.owners, 0));
  const at::Tensor truth = own(batch.masks);
  const auto slice = (predicted != truth).flatten(1).count_nonzero(at::IntArrayRef{1}).argmax().item<int64_t>();
  const at::Tensor plain = draw_slice(stacks[series], slice);
  return {series, slice, {with_mask(plain, truth[slice]), with_mask(plain, predicted[slice])}};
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
  const bool masks = options.data.has_masks();
  std::vector<Case> cases = masks ? poor_masks(read_segmentations(run / table_of_masks(options)))
                                  : wrong_calls(read_results(run / "predictions.csv"));
  std::ranges::stable_sort(cases, std::greater{}, &Case::error);
  if (cases.size() > most_cases) cases.resize(most_cases);

  std::map<std::optional<int>, std::vector<SavedModel>> models;
  Evaluation evaluation = one_by_one(device, options);
  // As in training, whose steps are known to fit in memory.
  if (masks && options.runtime.precision == Precision::bf16) evaluation.hardware.precision = at::kBFloat16;
  if (masks && options.runtime.precision == Precision::fp16) evaluation.hardware.precision = at::kHalf;
  for (const Case& one : cases) {
    const std::vector<Exam>& exams = dataset.manifest.exams;
    const auto exam = static_cast<int>(std::ranges::find(exams, one.id, &Exam::id) - exams.begin());
    // The model that validated the exam, and so never trained on it.
    std::vector<SavedModel>& own = models[exams.at(exam).fold];
    if (own.empty())
      own.push_back(load_model(model_folder(run, exams[exam].fold) / "best.safetensors", options.model.custom_encoder));
    own[0].model->to(device);
    if (masks) fit_in_memory({own, dataset, {exam}, evaluation}, options.memory_gb);
    const std::vector<CachedStack>& stacks = dataset.stacks[exam];
    View view;
    for_each_batch(dataset, {exam}, evaluation, "Drawing the report", log, [&](const Batch& batch) {
      view = masks ? view_masks(own[0], batch, dataset, one.label)
                   : view_evidence(*own[0].model, batch, stacks, one.label);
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
