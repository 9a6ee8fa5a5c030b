#include "train/src/candidates/blend.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "train/src/candidates/ridge_regression.h"
#include "train/src/targets/covariate_model.h"

namespace mri {
namespace {

// Each part came from a fit with a level of its own. Returns the mean of those, which it takes out.
at::Tensor centre_parts(const at::Tensor& held_out, const std::vector<at::Tensor>& parts) {
  at::Tensor level = at::zeros({held_out.size(1)}, at::kDouble);
  for (const at::Tensor& rows : parts) {
    const at::Tensor own = held_out.index_select(0, rows);
    held_out.index_copy_(0, rows, own - own.mean(0));
    level += own.mean(0) / std::ssize(parts);
  }
  return level;
}

// Both are [candidates, scores].
struct Weighing {
  at::Tensor shares;  // of each score, which add up to 1
  at::Tensor scales;  // that give each candidate's scores the target's spread
};

Weighing weigh_candidates(const at::Tensor& held_out, const at::Tensor& targets) {
  const Weighing weighing{at::zeros({held_out.size(0), targets.size(1)}, at::kDouble),
                          at::zeros({held_out.size(0), targets.size(1)}, at::kDouble)};
  for (int64_t score = 0; score < targets.size(1); ++score) {
    const at::Tensor known = (targets + held_out.sum(0)).select(1, score).isfinite().nonzero().flatten();
    const at::Tensor own = held_out.select(2, score).index_select(1, known), target = targets.select(1, score).take(known);
    const at::Tensor scale = (target.norm() / own.norm(2, 1)).nan_to_num(0, 0, 0);
    weighing.scales.select(1, score).copy_(scale);
    weighing.shares.select(1, score).copy_(blending_weights(own * scale.unsqueeze(1), target - target.mean()));
  }
  return weighing;
}

}  // namespace

Fitted Blender::fit_member(size_t member, const Fold& fold) {
  const std::string& name = run_.plan.candidates[member].name;
  const ModelDescription& model = run_.plan.model.blended[member];
  const Stopwatch stopwatch;
  Fitted fitted = members_[member]->fit(fold);
  fitted.weights = without_output_layer(std::move(fitted.weights));
  if (!fitted.held_out.defined() || fitted.held_out.sizes() != at::IntArrayRef{std::ssize(fold.train), model.score_count()} ||
      !fitted.held_out.index_select(0, at::cat(fold.withheld)).isfinite().all().item<bool>())
    throw Error(fmt::format("The candidate {} must give every withheld exam {} finite scores.", name, model.score_count()));
  // Any other row could be of a fit that saw its exam.
  const at::Tensor rows = at::cat(fold.withheld), given = fitted.held_out.to(at::kCPU, at::kDouble);
  fitted.held_out = at::full_like(given, NAN).index_copy_(0, rows, given.index_select(0, rows));
  if (!fitted.validation.defined()) {
    NamedTensors weights = members_[member]->shared_weights();
    weights.insert(fitted.weights.begin(), fitted.weights.end());
    fitted.validation = scores_by(model, weights, exams_in(fold.dataset.manifest, Split::valid), fold, run_.hardware.device);
  }
  if (fitted.candidates.empty()) fitted.candidates = {{name, stopwatch.elapsed()}};
  return fitted;
}

Fitted Blender::fit(const Fold& fold) {
  const RunPlan& plan = run_.plan;
  Fitted blend;
  std::vector<at::Tensor> held_out, levels, validation;
  for (size_t member = 0; member < members_.size(); ++member) {
    const Fitted own = fit_member(member, fold);
    blend.weights.merge(with_prefix(member_prefix(member), own.weights));
    levels.push_back(centre_parts(held_out.emplace_back(own.held_out), fold.withheld));
    validation.push_back(own.validation.to(at::kCPU, at::kDouble));
    blend.candidates.emplace_back(own.candidates.front()).score =
        CovariateModel(fold.dataset, plan.options, plan.model).metric_of(own.held_out);
  }

  const at::NoGradGuard no_grad;
  CovariateModel layer(fold.dataset, plan.options, plan.model);
  const auto [shares, scales] = weigh_candidates(at::stack(held_out), layer.residuals());
  const auto [slope, shift] = layer.weigh((at::stack(held_out) * (shares * scales).unsqueeze(1)).sum(0));
  const at::Tensor weight = slope * shares * scales, bias = shift - (weight * at::stack(levels)).sum(0);
  blend.weights.merge(layer.weights());
  blend.weights.insert({{"weight", weight.to(at::kFloat)}, {"bias", bias.to(at::kFloat)}});
  blend.outputs = layer.rows(Split::valid, (at::stack(validation) * weight.unsqueeze(1)).sum(0) + bias);

  std::vector<std::string> told;
  for (CandidateResult& candidate : blend.candidates) {
    candidate.weight = shares[std::ssize(told)].mean().item<double>();
    told.push_back(fmt::format("{} {:.2f}", candidate.name, candidate.weight));
  }
  fold.log.note(fmt::format("Weights in the blend: {}", fmt::join(told, ", ")));
  return blend;
}

NamedTensors Blender::shared_weights() {
  NamedTensors all;
  for (size_t member = 0; member < members_.size(); ++member)
    all.merge(with_prefix(member_prefix(member), members_[member]->shared_weights()));
  return all;
}

void Blender::clean_up(const Fold& fold) {
  for (const std::unique_ptr<Candidate>& member : members_) member->clean_up(fold);
}

}  // namespace mri
