#include "models/internal/networks/output_layer.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <cmath>

#include "mri/base/error.h"

namespace mri {
namespace {

// A score sums many weights' steps. An offset is one number, so its steps count this much more, to keep up.
constexpr double offset_gain = 4;
constexpr double most_deviations = 6;

// Each class against the rest: [slots, classes] in and out.
at::Tensor log_odds(const at::Tensor& scores) {
  const at::Tensor place = at::arange(scores.size(1), scores.options());
  return scores - scores.unsqueeze(1).masked_fill(place == place.unsqueeze(1), -INFINITY).logsumexp(2);
}

// Each grade's log-probability in a cumulative logit model, from [slots, 1] scores. Its thresholds start where all
// grades are equally likely. The first of `offsets` moves them, and the others stretch their gaps, which stay positive.
at::Tensor grade_shares(const at::Tensor& score, const at::Tensor& offsets) {
  const int64_t count = offsets.size(0);
  const at::Tensor start = (at::arange(1, count + 1, score.options()) / (count + 1)).logit();
  const at::Tensor gaps = start.diff() * offsets.slice(0, 1).clamp(-8, 8).exp();
  const at::Tensor margins = score - at::cat({start.slice(0, 0, 1) + offsets.slice(0, 0, 1), gaps}).cumsum(0);
  // sigmoid(a) - sigmoid(b) is sigmoid(a) sigmoid(-b) (1 - exp(b - a)), which does not cancel.
  return at::constant_pad_nd(-at::softplus(-margins), {1, 0}) - at::constant_pad_nd(at::softplus(margins), {0, 1}) +
         at::constant_pad_nd((-(-gaps).expm1()).log(), {1, 1});
}

}  // namespace

OutputLayer::OutputLayer(const ModelDescription& description)
    : groups_(description.outputs), covariates_(description.covariates) {
  for (const OutputGroup& group : groups_) {
    const std::string name = fmt::format("offsets{}", offsets_.size());
    offsets_.push_back(group.share_a_score
                           ? register_parameter(name, at::zeros({group.count - (group.exclusive ? 1 : 0)}))
                           : at::Tensor());
  }
  const int64_t inputs = description.covariates + description.measurements;
  if (inputs == 0) return;
  mean_ = register_buffer("covariate_mean", at::zeros({inputs}));
  scale_ = register_buffer("covariate_scale", at::ones({inputs}));
  weight_ = register_parameter("covariate_weight", at::zeros({description.score_count(), inputs}));
  bias_ = register_parameter("covariate_bias", at::zeros({description.score_count()}));
}

void OutputLayer::set_scaling(const at::Tensor& covariates) {
  const at::Tensor values = covariates.to(at::kDouble);
  const at::Tensor mean = values.nanmean(0).nan_to_num(0);
  const at::Tensor deviation = (values - mean).square().nanmean(0).sqrt();
  // The deviation of a rare category would blow it up. What never varied in training has no say.
  const at::Tensor is_mark = ((values == 0) | (values == 1) | values.isnan()).all(0);
  mean_.copy_(mean);
  scale_.copy_(at::where(deviation > 0, 1 / deviation.masked_fill(is_mark, 0.5), 0));
}

at::Tensor OutputLayer::operator()(at::Tensor scores, const at::Tensor& covariates) const {
  if (weight_.defined()) {
    if (!covariates.defined() || covariates.size(1) != weight_.size(1))
      throw Error("The batch lacks the covariates that this model was trained with.");
    // A missing value stands at the mean.
    const at::Tensor scaled = ((covariates - mean_) * scale_).nan_to_num(0);
    // The first epoch's masks measure nonsense.
    scaled.slice(1, covariates_).clamp_(-most_deviations, most_deviations);
    scores = scores + at::linear(scaled, weight_, bias_);
  }
  if (std::ranges::none_of(groups_, [](const OutputGroup& group) { return group.exclusive || group.share_a_score; }))
    return scores;
  std::vector<at::Tensor> logits;
  int64_t first = 0;
  for (const OutputGroup& group : groups_) {
    at::Tensor own = scores.narrow(1, std::exchange(first, first + group.score_count()), group.score_count());
    if (group.share_a_score) {
      const at::Tensor offsets = offset_gain * offsets_[logits.size()];
      own = group.exclusive ? grade_shares(own, offsets) : own + offsets;
    }
    logits.push_back(group.exclusive ? log_odds(own) : own);
  }
  return at::cat(logits, 1);
}

}  // namespace mri
