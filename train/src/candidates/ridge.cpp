#include "train/src/candidates/ridge.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numeric>

#include "models/internal/files/weights.h"
#include "models/internal/layers/slice_features.h"
#include "mri/batching/loader.h"
#include "mri/models/aggregator.h"
#include "train/src/candidates/ridge_regression.h"
#include "train/src/step/first_model.h"
#include "train/src/targets/covariate_model.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

// [series, poolings, features of that kind]: their places in the design.
at::Tensor places_of(const Classifier& model, int64_t series, const Classifier::FeatureRange& range) {
  return at::arange(model.head().weight.size(1))
      .view({series, -1, model.feature_count()})
      .narrow(2, range.first, range.count);
}

// Of a layout, only what a horizontal flip negates. A maximum over slices is not negated with its feature.
std::vector<RidgeBlock> blocks_of_sides(const Classifier& model, int64_t series) {
  constexpr int64_t maximum = 1, mean = 2;
  std::vector<RidgeBlock> blocks;
  for (const Classifier::FeatureRange& range : model.feature_kinds()) {
    const at::Tensor kind = places_of(model, series, range);
    if (range.sidedness == Sidedness::turns_sign) blocks.push_back({kind.select(1, mean).flatten()});
    if (range.sidedness != Sidedness::swaps_pairs) continue;
    const at::Tensor pairs = kind.select(1, maximum).reshape({-1, 2});
    blocks.push_back({pairs.select(1, 0), pairs.select(1, 1)});
  }
  return blocks;
}

// One for each kind of feature under each way to pool it, over all series. The higher cosines of a layout go together.
// What differs between the series of one exam is lost among what differs between exams, unless it is a block too.
std::vector<RidgeBlock> blocks_of(const Classifier& model, int64_t series) {
  constexpr int64_t poolings_apart = 3, poolings_compared = 2;
  std::vector<RidgeBlock> blocks;
  for (const Classifier::FeatureRange& range : model.feature_kinds()) {
    const at::Tensor kind = places_of(model, series, range);
    for (int64_t pooling = 0; pooling < std::min(kind.size(1), poolings_apart); ++pooling) {
      const at::Tensor own = kind.select(1, pooling);
      blocks.push_back({own.flatten()});
      if (series > 1 && pooling < poolings_compared)
        blocks.push_back({own.slice(0, 1).flatten(), own.slice(0, 0, -1).flatten()});
    }
    if (kind.size(1) > poolings_apart) blocks.push_back({kind.slice(1, poolings_apart - 1).flatten()});
  }
  return blocks;
}

}  // namespace

std::vector<int> patients_of(const Dataset& dataset, const std::vector<int>& exams) {
  const std::vector<int> patient_of = number_patients(dataset.manifest.exams);
  std::vector<int> patients(exams.size());
  std::ranges::transform(exams, patients.begin(), [&](int exam) { return patient_of[exam]; });
  return patients;
}

const Classifier& Ridge::model() {
  Log quiet;
  if (!model_) model_ = std::dynamic_pointer_cast<Classifier>(first_model(plan_, quiet));
  return *model_;
}

at::Tensor Ridge::design_of(const std::vector<int>& exams) {
  if (!design_.defined()) {
    std::vector<int> all(run_.dataset.stacks.size());
    std::iota(all.begin(), all.end(), 0);
    Log quiet;
    Loader loader(run_.dataset, all, {.training = false, .features = run_.features(plan_)}, quiet);
    const auto walk = [&](const BatchVisit& visit) {
      while (const std::optional<Batch> batch = loader.next()) visit(*batch);
    };
    design_ = rows_by_exam(all, walk, [&](const Batch& batch) { return model().head().pooled(batch.slices, batch); });
  }
  return design_.index_select(0, at::tensor(exams));
}

NamedTensors Ridge::shared_weights() { return with_prefix("encoder.", state_of(model().encoder())); }

Fitted Ridge::fit(const Fold& fold) {
  const at::NoGradGuard no_grad;
  const Stopwatch stopwatch;
  const at::Tensor design = design_of(fold.train);
  const std::vector<RidgeBlock> blocks = blocks_of(model(), plan_.model.series);
  const std::vector<int> patients = patients_of(fold.dataset, fold.train);

  // Least squares on the loss's own pull serves every kind of target, and leaves to covariates what they explain.
  CovariateModel layer(fold.dataset, plan_.options, plan_.model);
  const at::Tensor targets = layer.residuals();
  const RidgeBlend ridge = fit_ridge(design, blocks, targets, patients);
  const auto [slope, shift] = layer.weigh(ridge.held_out);
  const at::Tensor weight = (slope.unsqueeze(1) * ridge.weight).to(at::kFloat), bias = (slope * ridge.bias + shift).to(at::kFloat);

  Fitted fitted{layer.weights()};
  fitted.weights.insert({{"head.weight", weight}, {"head.bias", bias}});
  fitted.validation = at::linear(design_of(exams_in(fold.dataset.manifest, Split::valid)), weight, bias);
  if (fold.withheld.empty()) {
    fitted.outputs = layer.rows(Split::valid, fitted.validation);
    fitted.candidates = {{ridge_name, stopwatch.elapsed(), layer.metric_of(ridge.held_out)}};
    return fitted;
  }
  // Its own held-out scores chose its strengths, which would favour it over the other candidates.
  fitted.held_out = at::full_like(targets, NAN);
  for (const at::Tensor& rows : fold.withheld) {
    const RidgeBlend other = fit_ridge(design, blocks, targets.index_fill(0, rows, NAN), patients);
    const at::Tensor scores = at::linear(design.index_select(0, rows).to(at::kDouble), other.weight);
    fitted.held_out.index_copy_(0, rows, (scores - scores.mean(0)) * slope + shift);
  }
  return fitted;
}

bool Ridge::sides_tell_targets(const Fold& fold) {
  // In standard errors. The blend's own choices reach about 2 by chance.
  constexpr double least_correlation = 3;
  const at::NoGradGuard no_grad;
  const at::Tensor targets = fold.targets();
  const at::Tensor held_out = fit_ridge(design_of(fold.train), blocks_of_sides(model(), plan_.model.series), targets,
                                        patients_of(fold.dataset, fold.train)).held_out;
  const at::Tensor products = held_out * (targets - targets.nanmean(0));
  return (products.nansum(0) > least_correlation * products.square().nansum(0).sqrt()).any().item<bool>();
}

}  // namespace mri
