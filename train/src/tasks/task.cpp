#include "train/src/tasks/task.h"

#include "models/src/encoders/unet.h"
#include "mri/models/classifier.h"
#include "train/src/tasks/classification.h"
#include "train/src/tasks/segmentation.h"
#include "volumes/src/layouts/labels.h"

namespace mri {

std::unique_ptr<Task> make_task(const Dataset& dataset, const FitOptions& options, at::Device device) {
  if (options.data.segment) return make_segmentation(dataset, options.min_component);
  return make_classification(dataset.manifest, options, device);
}

void declare_data(const Dataset& dataset, FitOptions& options) {
  options.data.series = dataset.manifest.series;
  declare_targets(dataset.manifest.targets, options.data);
  if (options.data.segment)
    options.data.classes = dataset.mask_declaration.empty() ? class_names(dataset) : dataset.mask_declaration;
}

std::shared_ptr<Model> make_model(const FitOptions& options) {
  const int seed = options.learning.seed;
  if (options.data.segment) return make_unet(options.model, std::ssize(options.data.classes), seed);
  auto model = std::make_shared<Classifier>(options.model, std::ssize(options.data.series),
                                            declared_targets(options.data), seed);
  model->encoder().check_size(options.prepare.size);
  return model;
}

}  // namespace mri
