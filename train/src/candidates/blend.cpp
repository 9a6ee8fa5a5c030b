#include "train/src/candidates/blend.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "mri/train/format.h"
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

// Whether `scores` tell of the targets what the `earlier` [candidates, exams, scores] do not: by one standard error
// over all targets together, or by two in any.
bool adds_to(const at::Tensor& earlier, const at::Tensor& scores, const at::Tensor& targets) {
  std::vector<double> evidence;
  for (int64_t score = 0; score < targets.size(1); ++score) {
    const at::Tensor known = (targets + scores + earlier.sum(0)).select(1, score).isfinite().nonzero().flatten();
    if (known.size(0) < 2 + earlier.size(0)) continue;
    const at::Tensor basis = at::constant_pad_nd(earlier.select(2, score).index_select(1, known).t(), {0, 1}, 1);
    const at::Tensor both = at::stack({scores.select(1, score).take(known), targets.select(1, score).take(known)}, 1);
    const at::Tensor products = (both - basis.mm(basis.pinverse().mm(both))).prod(1);
    evidence.push_back((products.sum() / (products.norm() + 1e-12)).item<double>());
  }
  return !evidence.empty() &&
         (std::reduce(evidence.begin(), evidence.end()) > std::sqrt(evidence.size()) || std::ranges::max(evidence) > 2);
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
    const at::Tensor own = held_out.select(2, score).index_select(1, known),
                     target = targets.select(1, score).take(known);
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
  if (fitted.candidates.empty()) fitted.candidates = {{name, stopwatch.elapsed()}};
  if (fitted.dropped) return fitted;
  if (!fitted.held_out.defined() ||
      fitted.held_out.sizes() != at::IntArrayRef{std::ssize(fold.train), model.score_count()} ||
      !fitted.held_out.index_select(0, at::cat(fold.withheld)).isfinite().all().item<bool>())
    throw Error(
        fmt::format("The candidate {} must give every withheld exam {} finite scores.", name, model.score_count()));
  // Any other row could be of a fit that saw its exam.
  const at::Tensor rows = at::cat(fold.withheld), given = fitted.held_out.to(at::kCPU, at::kDouble);
  fitted.held_out = at::full_like(given, NAN).index_copy_(0, rows, given.index_select(0, rows));
  if (!fitted.validation.defined()) {
    NamedTensors weights = members_[member]->shared_weights();
    weights.insert(fitted.weights.begin(), fitted.weights.end());
    fitted.validation =
        scores_by(model, weights, exams_in(fold.dataset.manifest, Split::valid), fold, run_.hardware.device);
  }
  return fitted;
}

Fitted Blender::fit(const Fold& fold) {
  const RunPlan& plan = run_.plan;
  Fitted blend;
  std::vector<at::Tensor> held_out, levels, validation;
  std::vector<int64_t> kept;
  Fold judging = fold;
  judging.adds = [&](const at::Tensor& scores) {
    return run_.hardware.group.max(adds_to(at::stack(held_out), scores.to(at::kDouble), fold.targets()) ? 1 : 0) == 1;
  };
  for (size_t member = 0; member < members_.size(); ++member) {
    const Fitted own = fit_member(member, judging);
    blend.weights.merge(with_prefix(member_prefix(member), own.weights));
    CandidateResult& result = blend.candidates.emplace_back(own.candidates.front());
    if (!own.dropped) {
      kept.push_back(static_cast<int64_t>(member));
      levels.push_back(centre_parts(held_out.emplace_back(own.held_out), fold.withheld));
      validation.push_back(own.validation.to(at::kCPU, at::kDouble));
    }
    if (own.held_out.defined())
      result.score = CovariateModel(fold.dataset, plan.options, plan.model).metric_of(own.held_out);
    fold.log.note(fmt::format("Held-out score of the {}, within the training exams: {}", result.name,
                              format_figure(result.score)));
  }

  const at::NoGradGuard no_grad;
  CovariateModel layer(fold.dataset, plan.options, plan.model);
  const auto [shares, scales] = weigh_candidates(at::stack(held_out), layer.residuals());
  const auto [slope, shift] = layer.weigh((at::stack(held_out) * (shares * scales).unsqueeze(1)).sum(0));
  const at::Tensor weight = slope * shares * scales, bias = shift - (weight * at::stack(levels)).sum(0);
  blend.weights.merge(layer.weights());
  const auto by_member = [&](const at::Tensor& own) {
    return at::zeros({std::ssize(members_), own.size(1)}, at::kDouble).index_copy_(0, at::tensor(kept), own);
  };
  blend.weights.insert({{"weight", by_member(weight).to(at::kFloat)}, {"bias", bias.to(at::kFloat)}});
  blend.outputs = layer.rows(Split::valid, (at::stack(validation) * weight.unsqueeze(1)).sum(0) + bias);

  std::vector<std::string> told;
  for (CandidateResult& candidate : blend.candidates) {
    candidate.weight = by_member(shares)[std::ssize(told)].mean().item<double>();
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
