#include "train/src/candidates/ridge.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numeric>

#include "models/internal/files/weights.h"
#include "models/internal/layers/slice_features.h"
#include "models/internal/networks/focal_pooling.h"
#include "mri/batching/loader.h"
#include "mri/models/aggregator.h"
#include "train/src/candidates/ridge_regression.h"
#include "train/src/step/first_model.h"
#include "train/src/targets/covariate_model.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

at::Tensor places_of(const Classifier& model, int64_t series) {
  return at::arange(model.head().weight.size(1)).view({series, -1, model.head_feature_count()});
}

// They follow all that the head sees.
std::vector<RidgeBlock> focal_blocks(const Classifier& model, const ModelDescription& description) {
  const int64_t series = description.series, width = model.feature_count() - model.head_feature_count();
  if (width == 0) return {};
  const at::Tensor places = at::arange(series * width).view({series, width}) + model.head().weight.size(1);
  std::vector<RidgeBlock> blocks;
  for (const at::Tensor& kind : focal_kinds(model.encoder(), description)) {
    const at::Tensor own = places.index_select(1, kind);
    blocks.push_back({own.flatten()});
    if (series > 1) blocks.push_back({own});
    if (description.compares_series) blocks.push_back({own.slice(0, 1).flatten(), own.slice(0, 0, -1).flatten()});
  }
  return blocks;
}

// Of a layout, only what a horizontal flip negates. A maximum over slices is not negated with its feature.
std::vector<RidgeBlock> blocks_of_sides(const Classifier& model, int64_t series) {
  constexpr int64_t maximum = 1, mean = 2;
  std::vector<RidgeBlock> blocks;
  for (const Classifier::FeatureRange& range : model.feature_kinds()) {
    const at::Tensor kind = places_of(model, series).narrow(2, range.first, range.count);
    if (range.sidedness == Sidedness::turns_sign) blocks.push_back({kind.select(1, mean).flatten()});
    if (range.sidedness != Sidedness::swaps_pairs) continue;
    const at::Tensor pairs = kind.select(1, maximum).reshape({-1, 2});
    blocks.push_back({pairs.select(1, 0), pairs.select(1, 1)});
  }
  return blocks;
}

// [exams, series]
at::Tensor missing_series(const Dataset& dataset, const std::vector<int>& exams) {
  std::vector<float> missing;
  for (const int exam : exams) {
    for (const CachedStack& stack : dataset.stacks[exam]) missing.push_back(stack.depth == 0 ? 1 : 0);
  }
  return at::tensor(missing).view({std::ssize(exams), -1});
}

}  // namespace

// The higher cosines of a layout go together. What differs between the series of one exam is lost among what differs
// between exams, unless it is a block too; and in their sum, the series share what few exams can teach.
std::vector<RidgeBlock> blocks_of(const at::Tensor& places, const std::vector<Classifier::FeatureRange>& kinds) {
  constexpr int64_t poolings_apart = 3, poolings_compared = 2;
  const int64_t series = places.size(0), poolings = places.size(1);
  std::vector<RidgeBlock> blocks;
  for (const Classifier::FeatureRange& range : kinds) {
    const at::Tensor kind = places.narrow(2, range.first, range.count);
    for (int64_t pooling = 0; pooling < std::min(poolings, poolings_apart); ++pooling) {
      const at::Tensor own = kind.select(1, pooling);
      blocks.push_back({own.flatten()});
      if (series > 1 && pooling < poolings_compared)
        blocks.push_back({own.slice(0, 1).flatten(), own.slice(0, 0, -1).flatten()});
      if (series > 1 && (pooling > 0 || poolings == 1)) blocks.push_back({own});
    }
    if (poolings > poolings_apart) blocks.push_back({kind.slice(1, poolings_apart - 1).flatten()});
  }
  return blocks;
}

FittedHead fit_head(const at::Tensor& design, const std::vector<RidgeBlock>& blocks, const Fold& fold,
                    CovariateModel& layer) {
  // Least squares on the loss's own pull serves every kind of target, and leaves to covariates what they explain.
  const RidgeBlend ridge = fit_ridge(design, blocks, layer.residuals(), patients_of(fold.dataset, fold.train));
  const auto [slope, shift] = layer.weigh(ridge.held_out);
  return {(slope.unsqueeze(1) * ridge.weight).to(at::kFloat), (slope * ridge.bias + shift).to(at::kFloat),
          ridge.held_out, slope, shift};
}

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
    const FrozenFeatures features = run_.features(plan_);
    Loader loader(run_.dataset, all, {.training = false, .features = features.by_slice}, quiet);
    const auto walk = [&](const BatchVisit& visit) {
      while (const std::optional<Batch> batch = loader.next()) visit(*batch);
    };
    design_ = rows_by_exam(all, walk, [&](const Batch& batch) { return model().head().pooled(batch.slices, batch); });
    design_ = at::cat({design_, features.focal.flatten(1)}, 1);
  }
  return design_.index_select(0, at::tensor(exams));
}

NamedTensors Ridge::shared_weights() { return with_prefix("encoder.", state_of(model().encoder())); }

Fitted Ridge::fit(const Fold& fold) {
  const at::NoGradGuard no_grad;
  const Stopwatch stopwatch;
  const int64_t series = plan_.model.series;
  const int64_t of_head = model().head().weight.size(1);
  // A missing series is taken for an average one.
  const at::Tensor series_of =
      at::cat({at::arange(series).repeat_interleave(of_head / series),
               at::arange(series).repeat_interleave(model().feature_count() - model().head_feature_count())});
  const auto missing = [&](const std::vector<int>& exams) {
    return missing_series(fold.dataset, exams).index_select(1, series_of);
  };
  const at::Tensor average = design_of(fold.train).sum(0) / (1 - missing(fold.train)).sum(0).clamp_min(1) *
                             (plan_.model.fills_missing_series ? 1 : 0);
  const auto filled = [&](const std::vector<int>& exams) { return design_of(exams).addcmul_(missing(exams), average); };
  const at::Tensor design = filled(fold.train);
  std::vector<RidgeBlock> blocks = blocks_of(places_of(model(), series), model().feature_kinds());
  std::ranges::copy(focal_blocks(model(), plan_.model), std::back_inserter(blocks));
  CovariateModel layer(fold.dataset, plan_.options, plan_.model);
  const at::Tensor targets = layer.residuals();
  const FittedHead head = fit_head(design, blocks, fold, layer);

  Fitted fitted{layer.weights()};
  fitted.weights.insert({{"head.weight", head.weight.slice(1, 0, of_head).contiguous()}, {"head.bias", head.bias}});
  if (design.size(1) > of_head) fitted.weights["focal_weight"] = head.weight.slice(1, of_head).contiguous();
  if (plan_.model.fills_missing_series)
    fitted.weights["missing_scores"] =
        at::zeros({series, head.bias.size(0)}).index_add_(0, series_of, (head.weight * average).t());
  fitted.validation = at::linear(filled(exams_in(fold.dataset.manifest, Split::valid)), head.weight, head.bias);
  if (fold.withheld.empty()) {
    fitted.outputs = layer.rows(Split::valid, fitted.validation);
    fitted.candidates = {{ridge_name, stopwatch.elapsed(), layer.metric_of(head.held_out)}};
    return fitted;
  }
  // Its own held-out scores chose its strengths, which would favour it over the other candidates.
  fitted.held_out = at::full_like(targets, NAN);
  for (const at::Tensor& rows : fold.withheld) {
    const RidgeBlend other =
        fit_ridge(design, blocks, targets.index_fill(0, rows, NAN), patients_of(fold.dataset, fold.train));
    const at::Tensor scores = at::linear(design.index_select(0, rows).to(at::kDouble), other.weight);
    fitted.held_out.index_copy_(0, rows, (scores - scores.mean(0)) * head.slope + head.shift);
  }
  return fitted;
}

bool Ridge::sides_tell_targets(const Fold& fold) {
  // In standard errors. The blend's own choices reach about 2 by chance.
  constexpr double least_correlation = 3;
  const at::NoGradGuard no_grad;
  const at::Tensor targets = fold.targets();
  const at::Tensor held_out = fit_ridge(design_of(fold.train), blocks_of_sides(model(), plan_.model.series), targets,
                                        patients_of(fold.dataset, fold.train))
                                  .held_out;
  const at::Tensor products = held_out * (targets - targets.nanmean(0));
  return (products.nansum(0) > least_correlation * products.square().nansum(0).sqrt()).any().item<bool>();
}

}  // namespace mri
