#include "train/src/step/ridge_head.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/internal/aggregators/aggregator.h"
#include "models/internal/layers/slice_features.h"
#include "mri/batching/loader.h"
#include "train/src/tasks/covariate_model.h"
#include "train/src/tasks/ridge.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

// Their products take 8 bytes for each pair.
constexpr size_t most_exams_for_ridge = 15'000;

// [exams, all that the head's last layer sees]
at::Tensor design_of(const Aggregator& head, const Dataset& dataset, const std::vector<int>& exams,
                     const at::Tensor& features) {
  Log quiet;
  Loader loader(dataset, exams, {.training = false, .device = features.device(), .features = features}, quiet);
  at::Tensor design = at::empty({std::ssize(exams), head.weight.size(1)});
  while (const std::optional<Batch> batch = loader.next()) {
    const at::Tensor rows = head.pooled(batch->slices, *batch).reshape({-1, design.size(1)}).cpu();
    for (int64_t slot = 0; slot < std::ssize(batch->exams); ++slot)
      design[std::ranges::lower_bound(exams, batch->exams[slot]) - exams.begin()].copy_(rows[slot]);
  }
  return design;
}

// One for each kind of feature under each way to pool it, over all series. The higher cosines of a layout go together.
std::vector<at::Tensor> blocks_of(const Classifier& model, const ModelDescription& description) {
  constexpr int64_t poolings_apart = 3;
  const at::Tensor places =
      at::arange(model.head().weight.size(1)).view({description.series, -1, model.feature_count()});
  std::vector<at::Tensor> blocks;
  for (const at::Tensor& kind :
       places.split_with_sizes(kinds_of_feature(description.spatial_pooling, model.encoder().width()), 2)) {
    for (int64_t pooling = 0; pooling < std::min(kind.size(1), poolings_apart); ++pooling)
      blocks.push_back(kind.select(1, pooling).flatten());
    if (kind.size(1) > poolings_apart) blocks.push_back(kind.slice(1, poolings_apart - 1).flatten());
  }
  return blocks;
}

}  // namespace

void fit_ridge_head(Classifier& model, const Dataset& dataset, const RunPlan& plan, const at::Tensor& features) {
  const at::NoGradGuard no_grad;
  const std::vector<int> train = exams_in(dataset.manifest, Split::train);
  if (train.size() > most_exams_for_ridge)
    throw Error(fmt::format("--head ridge takes up to {} training exams. Pass --head trained.", most_exams_for_ridge));
  const std::vector<int> patient_of = number_patients(dataset.manifest.exams);
  std::vector<int> patients(train.size());
  std::ranges::transform(train, patients.begin(), [&](int exam) { return patient_of[exam]; });

  // Least squares on the loss's own pull serves every kind of target, and leaves to covariates what they explain.
  CovariateModel layer(dataset, plan.options, plan.model);
  const RidgeBlend blend = fit_ridge(design_of(model.head(), dataset, train, features), blocks_of(model, plan.model),
                                     layer.residuals(), patients);
  const auto [slope, shift] = layer.weigh(blend.held_out);
  model.head().weight.copy_(slope.unsqueeze(1) * blend.weight);
  model.head().bias.copy_(slope * blend.bias + shift);
  layer.start(model);
}

}  // namespace mri
