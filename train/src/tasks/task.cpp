#include "train/src/tasks/task.h"

#include "train/src/tasks/classification.h"
#include "train/src/tasks/outcomes.h"
#include "train/src/tasks/segmentation.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {

std::unique_ptr<Task> make_task(const Dataset& dataset, const FitOptions& options, at::Device device) {
  if (options.data.segment) return make_segmentation(dataset, options.min_component);
  if (dataset.manifest.outcomes.empty()) return std::make_unique<Classification>(dataset.manifest, options, device);
  return make_outcomes_task(dataset.manifest, options, device);
}

FitOptions with_data_declared(const Dataset& dataset, FitOptions options) {
  options.data.series = dataset.manifest.series;
  declare_targets(dataset.manifest.targets, options.data);
  if (options.data.segment)
    options.data.classes = dataset.mask_declaration.empty() ? class_names(dataset) : dataset.mask_declaration;
  return options;
}

ModelDescription describe_model(const FitOptions& options) {
  if (options.data.segment) return describe_unet(options.model, std::ssize(options.data.classes));
  std::vector<OutputGroup> outputs = outputs_for(declared_targets(options.data));
  for (const Outcome& outcome : outcomes_in(options.data)) outputs.push_back({target_kinds().at(outcome.kind).outputs});
  return describe_classifier(options.model, std::ssize(options.data.series), std::move(outputs));
}

}  // namespace mri
