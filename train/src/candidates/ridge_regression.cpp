#include "train/src/candidates/ridge_regression.h"

#include <ATen/ATen.h>

#include <map>

#include "models/internal/fusion/side_by_side.h"

namespace mri {
namespace {

// Choosing takes a decomposition for each block, so it looks at about so many exams. The last fit has them all.
constexpr int64_t most_exams_to_choose_on = 600;
// Added to every product of two exams, this leaves the intercept free.
constexpr double intercept = 1e3;

// Against products whose mean on the diagonal is 1.
at::Tensor strengths() { return at::logspace(-3, 2, 11, 10, at::kDouble); }

at::Tensor columns_of(const at::Tensor& design, const RidgeBlock& block) {
  const at::Tensor own = design.index_select(1, block.features.flatten());
  if (block.features.dim() == 2) return own.unflatten(1, block.features.sizes()).sum(1);
  return block.less.defined() ? own - design.index_select(1, block.less) : own;
}

struct Standardised {
  at::Tensor values, mean, gain;
};

Standardised standardised(const at::Tensor& features) {
  const auto [variance, mean] = at::var_mean(features, 0, /*correction=*/0);
  // A feature that hardly ever fires must not be blown up.
  const at::Tensor deviation = variance.sqrt();
  at::Tensor gain = (deviation > 1e-6 * mean.abs()) / (deviation + 0.1 * deviation.mean() + 1e-30);
  gain = gain / ((variance * gain.square()).sum().sqrt() + 1e-30);
  return {(features - mean) * gain, mean, gain};
}

// For each count of exams that a patient has, [patients, count] places.
std::vector<at::Tensor> places_by_patient(const std::vector<int>& patients) {
  std::map<int, std::vector<int64_t>> own;
  for (int64_t place = 0; place < std::ssize(patients); ++place) own[patients[place]].push_back(place);
  std::map<int64_t, std::vector<int64_t>> by_count;
  for (const auto& [patient, places] : own) std::ranges::copy(places, std::back_inserter(by_count[std::ssize(places)]));
  std::vector<at::Tensor> groups;
  groups.reserve(by_count.size());
  for (const auto& [count, places] : by_count) groups.push_back(at::tensor(places).view({-1, count}));
  return groups;
}

// [strengths, exams, targets]. With A the inverse of the products plus the strength, a patient's errors without them
// are their own block of A, inverted, times their rows of A y.
at::Tensor predictions_without_patient(const at::Tensor& values, const at::Tensor& targets,
                                       const std::vector<at::Tensor>& groups) {
  const auto [sizes, directions] = at::linalg_eigh(values.mm(values.t()).to(at::kDouble) + intercept);
  const at::Tensor shrinking = 1 / (sizes.clamp_min(0) + strengths().unsqueeze(1));
  const at::Tensor dual = directions.matmul(shrinking.unsqueeze(2) * directions.t().mm(targets));
  const at::Tensor predicted = targets.repeat({shrinking.size(0), 1, 1});
  for (const at::Tensor& places : groups) {
    const at::Tensor rows = directions.index({places});
    // [strengths, patients, count, count] and [strengths, patients, count, targets]
    const at::Tensor own = places.size(1) <= shrinking.size(0)
                               ? (rows.unsqueeze(1) * rows.unsqueeze(2)).matmul(shrinking.t()).movedim(3, 0)
                               : (rows * shrinking.view({shrinking.size(0), 1, 1, -1})).matmul(rows.transpose(1, 2));
    const at::Tensor pulls = dual.index_select(1, places.flatten()).unflatten(1, places.sizes());
    predicted.index_add_(1, places.flatten(),
                         -(places.size(1) == 1 ? pulls / own : at::linalg_solve(own, pulls)).flatten(1, 2));
  }
  return predicted;
}

// Of the exams of all other patients.
at::Tensor mean_without_patient(const at::Tensor& targets, const std::vector<at::Tensor>& groups) {
  const at::Tensor means = at::empty_like(targets);
  for (const at::Tensor& places : groups) {
    const at::Tensor others =
        (targets.sum(0) - targets.index({places}).sum(1, /*keepdim=*/true)) / (targets.size(0) - places.size(1));
    means.index_put_({places}, others);
  }
  return means;
}

// For targets that are known for all these exams.
RidgeBlend fit_known(const at::Tensor& design, const std::vector<RidgeBlock>& blocks, const at::Tensor& targets,
                     const std::vector<int>& patients) {
  const int64_t exams = design.size(0), every = (exams + most_exams_to_choose_on - 1) / most_exams_to_choose_on;
  RidgeBlend blend{at::zeros({targets.size(1), design.size(1)}, at::kDouble), at::zeros({targets.size(1)}, at::kDouble),
                   at::full_like(targets, NAN)};
  std::map<int, int64_t> order;
  std::vector<int64_t> chosen;
  std::vector<int> chosen_patients;
  for (int64_t exam = 0; exam < exams; ++exam) {
    if (order.try_emplace(patients[exam], std::ssize(order)).first->second % every != 0) continue;
    chosen.push_back(exam);
    chosen_patients.push_back(patients[exam]);
  }
  if (std::ssize(order) <= every) return blend;
  const std::vector<at::Tensor> groups = places_by_patient(chosen_patients);
  const at::Tensor rows = at::tensor(chosen), truth = targets.index_select(0, rows),
                   level = mean_without_patient(truth, groups);

  std::vector<at::Tensor> predictions(blocks.size()), best(blocks.size());
  side_by_side(std::ssize(blocks), at::kCPU, [&](int64_t block) {
    const at::Tensor all = predictions_without_patient(
        standardised(columns_of(design, blocks[block])).values.index_select(0, rows), truth, groups);
    best[block] = (all - truth).square().sum(1).argmin(0);
    // Leaving a high target out lowers the level, which says nothing of the scan.
    predictions[block] = all.gather(0, best[block].expand({1, all.size(1), -1}))[0] - level;
  });
  const at::Tensor by_block = at::stack(predictions);
  std::vector<at::Tensor> by_target;
  by_target.reserve(targets.size(1));
  for (int64_t target = 0; target < targets.size(1); ++target)
    by_target.push_back(blending_weights(by_block.select(2, target), (truth - level).select(1, target)));
  const at::Tensor shares = at::stack(by_target, 1);
  blend.held_out.index_copy_(0, rows, (by_block * shares.unsqueeze(1)).sum(0));

  for (int64_t block = 0; block < std::ssize(blocks); ++block) {
    if (shares[block].sum().item<double>() == 0) continue;
    const auto [values, mean, gain] = standardised(columns_of(design, blocks[block]).to(at::kDouble));
    // Products of features give the same answer as products of exams, and may be far fewer.
    const bool by_features = values.size(1) < exams;
    const at::Tensor products = by_features ? values.t().mm(values) : values.mm(values.t());
    for (int64_t target = 0; target < targets.size(1); ++target) {
      if (shares[block][target].item<double>() == 0) continue;
      const at::Tensor root = at::linalg_cholesky(products + at::eye(products.size(0), at::kDouble) *
                                                                 strengths().take(best[block][target]));
      const at::Tensor own = targets.narrow(1, target, 1) - targets.select(1, target).mean();
      const at::Tensor solved =
          by_features ? at::cholesky_solve(values.t().mm(own), root) : values.t().mm(at::cholesky_solve(own, root));
      const at::Tensor weight = shares[block][target] * gain * solved.squeeze(1);
      blend.weight[target].index_add_(0, blocks[block].features.flatten(),
                                      weight.expand_as(blocks[block].features).flatten());
      if (blocks[block].less.defined()) blend.weight[target].index_add_(0, blocks[block].less, -weight);
      blend.bias[target].sub_(weight.dot(mean));
    }
  }
  return blend;
}

}  // namespace

// Least squares with no weight below 0, by coordinate descent. Where nothing helps, all count the same.
at::Tensor blending_weights(const at::Tensor& predictions, const at::Tensor& target) {
  // Few exams cannot tell good candidates apart, and this penalty spreads the weight over them, unless one hardly errs.
  const at::Tensor errors = (predictions - target).square().mean(1);
  const at::Tensor penalty = 25 * errors.min() * at::eye(predictions.size(0), at::kDouble);
  const at::Tensor products = predictions.mm(predictions.t()) + penalty, pulls = predictions.mv(target);
  // Among candidates that are much alike the descent is slow, so it starts at the best.
  at::Tensor weights = at::zeros_like(pulls).index_fill_(0, errors.argmin(), 1) * (predictions.square().sum(1) > 1e-12);
  const auto product = products.accessor<double, 2>();
  auto weight = weights.accessor<double, 1>();
  for (int round = 0; round < 200; ++round) {
    for (int64_t one = 0; one < weight.size(0); ++one) {
      double pull = pulls.const_data_ptr<double>()[one];
      for (int64_t other = 0; other < weight.size(0); ++other) pull -= product[one][other] * weight[other];
      if (product[one][one] > 1e-12) weight[one] = std::max(0.0, weight[one] + pull / product[one][one]);
    }
  }
  return weights.sum().item<double>() > 0 ? weights / weights.sum()
                                          : weights + 1.0 / static_cast<double>(weights.numel());
}

RidgeBlend fit_ridge(const at::Tensor& design, const std::vector<RidgeBlock>& blocks, const at::Tensor& targets,
                     const std::vector<int>& patients) {
  // Targets that the same exams have share their decompositions.
  std::map<std::vector<int64_t>, std::vector<int64_t>> by_exams;
  for (int64_t target = 0; target < targets.size(1); ++target) {
    const at::Tensor known = targets.select(1, target).isfinite().nonzero().contiguous();
    by_exams[{known.const_data_ptr<int64_t>(), known.const_data_ptr<int64_t>() + known.numel()}].push_back(target);
  }
  RidgeBlend all{at::zeros({targets.size(1), design.size(1)}, at::kDouble), at::zeros({targets.size(1)}, at::kDouble),
                 at::full_like(targets, NAN)};
  for (const auto& [exams, own] : by_exams) {
    if (exams.empty()) continue;
    const at::Tensor rows = at::tensor(exams), columns = at::tensor(own);
    std::vector<int> own_patients;
    for (const int64_t exam : exams) own_patients.push_back(patients[exam]);
    const RidgeBlend part =
        fit_known(design.index_select(0, rows), blocks, targets.index({rows.unsqueeze(1), columns}), own_patients);
    all.weight.index_copy_(0, columns, part.weight);
    all.bias.index_copy_(0, columns, part.bias);
    all.held_out.index_put_({rows.unsqueeze(1), columns}, part.held_out);
  }
  return all;
}

}  // namespace mri
