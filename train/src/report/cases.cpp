#include "train/src/report/cases.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/internal/png.h"
#include "mri/train/format.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/inference/evidence.h"
#include "train/src/inference/masks.h"
#include "train/src/inference/pictures.h"
#include "train/src/run/model_file.h"
#include "train/src/step/evaluation.h"
#include "train/src/targets/masks_task.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/dataset/given_masks.h"
#include "volumes/internal/prepare/regrid.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_cases = 6, typical_cases = 3;

struct Case {
  double error;
  std::string id;
  int64_t label;
  std::string verdict;
  std::string detail;
  bool is_typical = false;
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
      const bool wrong = table.call(row, label).value_or(probability >= 0.5) != is_positive(truth);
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

View view_evidence(const MaskJob& job, int64_t label, Log& log) {
  KeySlice key{};
  for_each_batch(job.dataset, job.exams, job.evaluation, "Drawing the report", log,
                 [&](const Batch& batch) { key = find_key_slice(*job.models.front().model, batch, label); });
  const std::vector<CachedStack>& stacks = job.dataset.stacks[job.exams.front()];
  View view{.slice = key.index};
  while (view.slice >= stacks[view.series].depth) view.slice -= stacks[view.series++].depth;
  const at::Tensor plain = draw_slice(stacks[view.series], view.slice);
  view.pictures = {plain, with_heat(plain, key.heat)};
  return view;
}

// One slice of a mask on its scan's grid, as it lies over the prepared slice, with `values` numbered from 1.
at::Tensor prepared_slice_of(const LabelMap& map, const Affine& to_source, int64_t size, int64_t slice,
                             const std::vector<int>& values) {
  at::Tensor classes = at::zeros({size, size}, at::kLong);
  for (int64_t pixel = 0; pixel < size * size; ++pixel) {
    const int64_t column = pixel % size, row = pixel / size;
    int64_t voxel = 0;
    bool inside = true;
    for (int axis = 2; axis >= 0; --axis) {
      const auto& line = to_source.at(axis);
      const int64_t index = std::llround(line[0] * column + line[1] * row + line[2] * slice + line[3]);
      inside = inside && index >= 0 && index < map.grid.shape.at(axis);
      voxel = voxel * map.grid.shape.at(axis) + index;
    }
    const auto found = inside ? std::ranges::find(values, map.values.at(voxel)) : values.end();
    if (found != values.end()) classes.data_ptr<int64_t>()[pixel] = found - values.begin() + 1;
  }
  return classes;
}

// Among the prepared ones, of two maps on the scan's grid.
int64_t slice_that_differs_most(const LabelMap& first, const LabelMap& second, const Provenance& from) {
  const auto across = std::ranges::max_element(from.to_source, {}, [](const auto& line) { return std::abs(line[2]); });
  const auto axis = static_cast<size_t>(across - from.to_source.begin());
  const auto& shape = first.grid.shape;
  const int64_t stride = axis == 0 ? 1 : axis == 1 ? shape[0] : shape[0] * shape[1];
  std::vector<int64_t> counts(shape.at(axis));
  for (int64_t voxel = 0; voxel < std::ssize(first.values); ++voxel) {
    if (first.values[voxel] != unknown_voxel && first.values[voxel] != second.values[voxel])
      ++counts[voxel / stride % shape[axis]];
  }
  if (index_in_scan(from, 0) > 0) std::ranges::reverse(counts);
  return std::ranges::max_element(counts) - counts.begin();
}

// The masks that `predict` would write. `column` is among mask_columns().
View view_masks(const MaskJob& job, int64_t column, Log& log) {
  const Dataset& dataset = job.dataset;
  const auto wanted = masked_series(dataset).at(column / scored_regions(dataset).size());
  View view{.series = static_cast<size_t>(wanted)};
  for_each_mask(job, log, [&](int exam, int64_t series, const PredictedMask& predicted) {
    if (series != wanted) return;
    const CachedStack& stack = dataset.stacks[exam][series];
    const LabelMap truth = given_mask(dataset, exam, series).value();
    const Provenance from = entry_of(stack).provenance;
    view.slice = slice_that_differs_most(truth, predicted.map, from);
    const at::Tensor plain = draw_slice(stack, view.slice);
    const auto drawn = [&](const LabelMap& map) {
      return with_mask(plain, prepared_slice_of(map, from.to_source, stack.size, view.slice, dataset.mask_values));
    };
    view.pictures = {drawn(truth), drawn(predicted.map)};
  });
  return view;
}

struct Gallery {
  std::vector<Case> cases;
  std::function<View(const MaskJob&, int64_t label, Log&)> view_of;
  at::ScalarType precision = at::kFloat;
};

Gallery gallery_for(const fs::path& run, const FitOptions& options) {
  const TableNames tables = table_names(options);
  if (tables.of_masks == nullptr) return {wrong_calls(read_results(run / tables.of_exams)), view_evidence};
  // In the precision in which they were scored.
  return {poor_masks(read_segmentations(run / tables.of_masks)),
          [&](const MaskJob& job, int64_t column, Log& log) {
            fit_in_memory(job, options.memory_gb);
            return view_masks(job, column, log);
          },
          type_of(options.runtime.precision)};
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
  auto [cases, view_of, precision] = gallery_for(run, options);
  std::ranges::stable_sort(cases, std::greater{}, &Case::error);
  std::vector<Case> typical;
  if (options.data.has_masks() && cases.size() >= most_cases + typical_cases)
    std::copy_n(cases.begin() + std::max<int64_t>(most_cases, std::ssize(cases) / 2 - 1), typical_cases,
                std::back_inserter(typical));
  if (cases.size() > most_cases) cases.resize(most_cases);
  for (Case& one : typical) cases.emplace_back(std::move(one)).is_typical = true;

  std::vector<SavedModel> models;
  fs::path loaded;
  Evaluation evaluation = one_by_one(device, options);
  evaluation.hardware.precision = precision;
  for (const Case& one : cases) {
    const std::vector<Exam>& exams = dataset.manifest.exams;
    const auto exam = static_cast<int>(std::ranges::find(exams, one.id, &Exam::id) - exams.begin());
    // The model that validated the exam, and so never trained on it.
    if (const fs::path file = model_folder(run, exams.at(exam).fold) / "best.safetensors"; file != loaded) {
      models.clear();
      models = load_models(file, options.model.custom_encoder, device);
      loaded = file;
    }
    const std::vector alone = {exam};
    const View view = view_of({models, dataset, alone, evaluation}, one.label, log);
    const std::vector<CachedStack>& stacks = dataset.stacks[exam];
    const CachedStack& stack = stacks[view.series];
    shown.push_back(
        {{"id", one.id},
         {"verdict", (one.is_typical ? "Typical: " : "") + one.verdict},
         {"detail", one.detail},
         {"place", fmt::format("{}slice {} of {}", stacks.size() > 1 ? dataset.manifest.series[view.series] + ", " : "",
                               index_in_scan(entry_of(stack).provenance, view.slice) + 1, stack.depth)},
         {"directions", directions_of(stack.plane)},
         {"pictures", Cells{data_uri(as_png(view.pictures[0])), data_uri(as_png(view.pictures[1]))}}});
  }
  return shown;
}

}  // namespace mri
