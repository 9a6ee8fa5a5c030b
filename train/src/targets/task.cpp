#include "train/src/targets/task.h"

#include <ATen/ATen.h>

#include "mri/base/error.h"
#include "train/src/options/defaults.h"
#include "train/src/options/heads.h"
#include "train/src/targets/joint_task.h"
#include "train/src/targets/labels_task.h"
#include "train/src/targets/mask_rules.h"
#include "train/src/targets/masks_task.h"
#include "train/src/targets/outcomes_task.h"
#include "train/src/targets/targets.h"
#include "volumes/internal/layouts/covariates.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {
namespace {

ModelDescription describe_head(const FitOptions& options, int64_t series,
                               const std::vector<std::string>& slice_labels) {
  const std::vector<Target> targets = learned_targets(options);
  std::vector<OutputGroup> outputs = outputs_for(targets);
  for (const Outcome& outcome : outcomes_in(options.data)) {
    const TargetKind& kind = target_kinds().at(outcome.kind);
    outputs.push_back({kind.outputs, false, kind.share_a_score});
  }
  ModelDescription model = describe_classifier(options.model, series, outputs);
  model.fills_missing_series = series > 1 && !takes_steps(options.learning) && !options.data.with_masks;
  model.covariates = count_covariate_inputs(declared_covariates(options.data));
  for (const std::string& name : slice_labels) {
    SliceOutput& own = model.slice_outputs.emplace_back(name);
    int64_t score = 0;
    for (size_t target = 0; target < targets.size(); score += outputs[target++].score_count()) {
      if (targets[target].name == name && targets[target].classes.empty()) own.adds_to = score;
    }
  }
  return model;
}

}  // namespace

std::unique_ptr<Task> make_task(const Dataset& dataset, const FitOptions& options, at::Device device) {
  if (!options.data.has_masks()) return make_task_of_exams(dataset, options, device);
  std::unique_ptr<Task> masks = make_segmentation(dataset, options, device);
  if (options.data.segment) return masks;
  return join_tasks(make_task_of_exams(dataset, options, device), std::move(masks));
}

std::unique_ptr<Task> make_task_of_exams(const Dataset& dataset, const FitOptions& options, at::Device device) {
  if (dataset.manifest.outcomes.empty()) return std::make_unique<Classification>(dataset, options, device);
  return make_outcomes_task(dataset, options, device);
}

std::optional<double> mean_metric(const Task& task, const Manifest& manifest, const ExamRows& rows) {
  std::vector<double> values;
  std::vector<float> labels;
  for (const auto& [exam, row] : rows) {
    std::ranges::copy(row, std::back_inserter(values));
    std::ranges::copy(manifest.exams[exam].labels, std::back_inserter(labels));
  }
  const at::Tensor all = at::tensor(values).view({std::ssize(rows), task.row_width()}),
                   truth = at::tensor(labels).view({std::ssize(rows), std::ssize(manifest.labels)});
  double sum = 0, defined = 0;
  for (const std::optional<double> metric : task.to_maximise(task.scores(all, truth, rows))) {
    sum += metric.value_or(0);
    defined += metric ? 1 : 0;
  }
  return defined > 0 ? std::optional(sum / defined) : std::nullopt;
}

void declare_data(const Dataset& dataset, FitOptions& options) {
  options.data.series = dataset.manifest.series;
  declare_targets(dataset.manifest.targets, options.data);
  declare_covariates(dataset.manifest.covariates, options.data);
  if (!options.data.fold_column.empty()) options.data.folds = static_cast<int>(folds_of(dataset.manifest).size());
  if (options.data.select.empty()) options.data.select = dataset.series_rules;
  if (!options.data.has_masks()) return;
  // An nnU-Net folder brings its own.
  for (size_t place = options.data.regions.size(); place < dataset.mask_regions.size(); ++place)
    options.data.regions.push_back(
        fmt::format("{}={}", dataset.mask_regions[place].name, fmt::join(dataset.mask_regions[place].values, "|")));
  (options.data.segment ? options.data.classes : options.data.mask_classes) =
      dataset.mask_declaration.empty() ? class_names(dataset) : dataset.mask_declaration;
  options.data.mask_series = dataset.mask_series;
  if (has_residual_unet(options)) choose_levels(dataset, options.prepare.size, options.model);
}

ModelDescription describe_model(const FitOptions& options, const std::vector<std::string>& slice_labels) {
  const DataOptions& data = options.data;
  if (!data.has_masks()) return describe_head(options, std::ssize(data.series), slice_labels);
  const bool as_channels = data.series.size() > 1 && data.mask_series.empty();
  if (as_channels && options.model.adjacent) throw Error("With masks, the series are the channels. Pass --adjacent=0.");
  const int64_t classes = std::ssize(data.classes_of_masks());
  const auto head = [&] { return describe_head(options, as_channels ? 1 : std::ssize(data.series), {}); };
  ModelDescription model = encoder_of(options.model) == "unet" ? describe_unet(options.model, classes)
                           : measures_masks(options)           ? with_mask_decoders(head(), classes)
                                                               : with_residual_unet(head(), options.model, classes);
  if (as_channels) model.channels = std::ssize(data.series);
  return model;
}

}  // namespace mri
