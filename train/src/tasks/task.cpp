#include "train/src/tasks/task.h"

#include "train/src/tasks/classification.h"
#include "train/src/tasks/outcomes.h"
#include "train/src/tasks/segmentation.h"
#include "volumes/internal/layouts/covariates.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {

std::unique_ptr<Task> make_task(const Dataset& dataset, const FitOptions& options, at::Device device) {
  if (options.data.segment) return make_segmentation(dataset, options.min_component);
  if (dataset.manifest.outcomes.empty()) return std::make_unique<Classification>(dataset, options, device);
  return make_outcomes_task(dataset, options, device);
}

FitOptions with_data_declared(const Dataset& dataset, FitOptions options) {
  options.data.series = dataset.manifest.series;
  declare_targets(dataset.manifest.targets, options.data);
  declare_covariates(dataset.manifest.covariates, options.data);
  if (options.data.segment)
    options.data.classes = dataset.mask_declaration.empty() ? class_names(dataset) : dataset.mask_declaration;
  return options;
}

ModelDescription describe_model(const FitOptions& options, const std::vector<std::string>& slice_labels) {
  if (options.data.segment) return describe_unet(options.model, std::ssize(options.data.classes));
  const std::vector<Target> targets = declared_targets(options.data);
  std::vector<OutputGroup> outputs = outputs_for(targets);
  for (const Outcome& outcome : outcomes_in(options.data)) {
    const TargetKind& kind = target_kinds().at(outcome.kind);
    outputs.push_back({kind.outputs, false, kind.share_a_score});
  }
  ModelDescription model = describe_classifier(options.model, std::ssize(options.data.series), outputs);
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

}  // namespace mri
