#include "train/src/step/ridge_head.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "models/internal/aggregators/aggregator.h"
#include "models/internal/layers/slice_features.h"
#include "models/internal/networks/blend.h"
#include "mri/batching/loader.h"
#include "train/src/tasks/covariate_model.h"
#include "train/src/tasks/ridge.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

int64_t place_among(const std::vector<int>& exams, int exam) {
  return std::ranges::lower_bound(exams, exam) - exams.begin();
}

// [exams, width] on the host, from what `rows_of` gives for the slots of each batch of features.
at::Tensor rows_by_exam(const Dataset& dataset, const std::vector<int>& exams, const at::Tensor& features,
                        int64_t width, const std::function<at::Tensor(const Batch&)>& rows_of) {
  Log quiet;
  Loader loader(dataset, exams, {.training = false, .device = features.device(), .features = features}, quiet);
  at::Tensor all = at::empty({std::ssize(exams), width});
  while (const std::optional<Batch> batch = loader.next()) {
    const at::Tensor rows = rows_of(*batch).reshape({-1, width}).cpu();
    for (int64_t slot = 0; slot < std::ssize(batch->exams); ++slot)
      all[place_among(exams, batch->exams[slot])].copy_(rows[slot]);
  }
  return all;
}

// All that the head's last layer sees of the training exams.
at::Tensor design_of(const Classifier& model, const Dataset& dataset, const at::Tensor& features) {
  const std::vector<int> train = exams_in(dataset.manifest, Split::train);
  if (train.size() > most_exams_for_ridge)
    throw Error(fmt::format("A ridge head takes up to {} training exams. Pass --head trained.", most_exams_for_ridge));
  return rows_by_exam(dataset, train, features, model.head().weight.size(1), [&](const Batch& batch) {
    return model.head().pooled(batch.slices.narrow(1, 0, model.head_width()), batch);
  });
}

// [series, poolings, features of that kind]: their places in the design.
at::Tensor places_of(const Classifier& model, int64_t series, const Classifier::FeatureRange& range) {
  return at::arange(model.head().weight.size(1))
      .view({series, -1, model.head_width()})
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

// Both candidates predict each withheld part without having seen it, so neither is favoured. `ridge` becomes its own
// part of the blend, with the whole blend's held-out scores. Returns the weight of the networks.
at::Tensor blend_with_networks(const Blend& model, const Dataset& dataset, const at::Tensor& features,
                               const at::Tensor& targets,
                               const std::function<at::Tensor(const at::Tensor& rows)>& ridge_without,
                               RidgeBlend& ridge, Log& log) {
  const std::vector<int> train = exams_in(dataset.manifest, Split::train);
  const int64_t scores = targets.size(1);
  const at::Tensor held_out = at::full({2, targets.size(0), scores}, NAN, at::kDouble);
  const at::Tensor level = at::zeros({scores}, at::kDouble);
  size_t member = 0;
  for (const std::vector<int>& exams : withheld_exams(dataset, static_cast<int>(model.tuned.size()))) {
    std::vector<int64_t> places(exams.size());
    std::ranges::transform(exams, places.begin(), [&](int exam) { return place_among(train, exam); });
    const at::Tensor rows = at::tensor(places);
    model.tuned[member]->to(features.device());
    const at::Tensor tuned = rows_by_exam(dataset, exams, features, scores, [&](const Batch& batch) {
      return model.tuned_scores(member, batch.slices, batch);
    });
    const at::Tensor both = at::stack({ridge_without(rows), tuned.to(at::kDouble)});
    held_out.index_copy_(1, rows, both - both.mean(1, /*keepdim=*/true));
    level.add_(both[1].mean(0) / std::ssize(model.tuned));
    ++member;
  }

  const at::Tensor weights = at::zeros({2, scores}, at::kDouble);
  std::vector<double> shares;
  for (int64_t score = 0; score < scores; ++score) {
    const at::Tensor known = (targets.select(1, score) + held_out[0].select(1, score)).isfinite().nonzero().flatten();
    const at::Tensor own = held_out.select(2, score).index_select(1, known),
                     target = targets.select(1, score).take(known);
    const at::Tensor scale = (target.norm() / own.norm(2, 1)).nan_to_num(0, 0, 0);
    const at::Tensor share = blending_weights(own * scale.unsqueeze(1), target - target.mean());
    weights.select(1, score).copy_(share * scale);
    shares.push_back(share[1].item<double>());
  }
  log.note(fmt::format("The networks' share of each score, beside the ridge head's: {:.2f}", fmt::join(shares, ", ")));
  ridge = {weights[0].unsqueeze(1) * ridge.weight, weights[0] * ridge.bias - weights[1] * level,
           (held_out * weights.unsqueeze(1)).sum(0)};
  return weights[1];
}

}  // namespace

std::vector<int> patients_of(const Dataset& dataset, const std::vector<int>& exams) {
  const std::vector<int> patient_of = number_patients(dataset.manifest.exams);
  std::vector<int> patients(exams.size());
  std::ranges::transform(exams, patients.begin(), [&](int exam) { return patient_of[exam]; });
  return patients;
}

std::vector<std::vector<int>> withheld_exams(const Dataset& dataset, int members) {
  Manifest manifest = dataset.manifest;
  std::vector<Exam*> train;
  for (const int exam : exams_in(manifest, Split::train)) train.push_back(&manifest.exams[exam]);
  const std::vector<std::vector<Exam*>> patients = line_up_patients(train, {train, manifest.labels, manifest.outcomes});
  std::vector<std::vector<int>> parts(std::lround(1 / withheld_share(members)));
  if (patients.size() < 2 * parts.size())
    throw Error(
        fmt::format("--head blend with --members {} needs {} training patients or more.", members, 2 * parts.size()));
  for (size_t patient = 0; patient < patients.size(); ++patient) {
    for (const Exam* exam : patients[patient])
      parts[patient % parts.size()].push_back(static_cast<int>(exam - manifest.exams.data()));
  }
  parts.resize(members);
  for (std::vector<int>& part : parts) std::ranges::sort(part);
  return parts;
}

void fit_ridge_head(Classifier& model, const Dataset& dataset, const RunPlan& plan, const at::Tensor& features,
                    Log& log) {
  const at::NoGradGuard no_grad;
  const at::Tensor design = design_of(model, dataset, features);
  const std::vector<RidgeBlock> blocks = blocks_of(model, plan.model.series);
  const std::vector<int> patients = patients_of(dataset, exams_in(dataset.manifest, Split::train));

  // Least squares on the loss's own pull serves every kind of target, and leaves to covariates what they explain.
  CovariateModel layer(dataset, plan.options, plan.model);
  const at::Tensor targets = layer.residuals();
  RidgeBlend ridge = fit_ridge(design, blocks, targets, patients);
  const auto ridge_without = [&](const at::Tensor& rows) {
    const RidgeBlend other = fit_ridge(design, blocks, targets.index_fill(0, rows, NAN), patients);
    return at::linear(design.index_select(0, rows).to(at::kDouble), other.weight, other.bias);
  };
  auto* blend = dynamic_cast<Blend*>(&model);
  const at::Tensor of_networks =
      blend != nullptr ? blend_with_networks(*blend, dataset, features, targets, ridge_without, ridge, log)
                       : at::Tensor();
  const auto [slope, shift] = layer.weigh(ridge.held_out);
  model.head().weight.copy_(slope.unsqueeze(1) * ridge.weight);
  model.head().bias.copy_(slope * ridge.bias + shift);
  if (blend != nullptr) blend->tuned_weight.copy_(slope * of_networks);
  layer.start(model);
}

bool sides_tell_targets(const Dataset& dataset, const RunPlan& plan, const at::Tensor& features) {
  // In standard errors. The blend's own choices reach about 2 by chance.
  constexpr double least_correlation = 3;
  const at::NoGradGuard no_grad;
  const Classifier model(plan.model, plan.build());
  const at::Tensor targets = CovariateModel(dataset, plan.options, plan.model).residuals();
  const at::Tensor held_out = fit_ridge(design_of(model, dataset, features), blocks_of_sides(model, plan.model.series),
                                        targets, patients_of(dataset, exams_in(dataset.manifest, Split::train)))
                                  .held_out;
  const at::Tensor products = held_out * (targets - targets.nanmean(0));
  return (products.nansum(0) > least_correlation * products.square().nansum(0).sqrt()).any().item<bool>();
}

}  // namespace mri
