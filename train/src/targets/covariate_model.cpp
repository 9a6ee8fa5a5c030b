#include "train/src/targets/covariate_model.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/optim/lbfgs.h>

#include "models/internal/files/weights.h"
#include "models/internal/networks/measurements.h"
#include "train/src/targets/mask_rules.h"
#include "volumes/internal/layouts/covariates.h"

namespace mri {

CovariateModel::CovariateModel(const Dataset& dataset, const FitOptions& options, const ModelDescription& description)
    : dataset_(dataset),
      manifest_(dataset.manifest),
      measured_series_(description.measurements > 0 ? description.series : 0),
      scores_(description.score_count()),
      layer_(description),
      task_(make_task_of_exams(dataset, options, at::kCPU)) {
  const Batch train = batch_of(Split::train);
  if (layer_.covariate_weight().defined()) layer_.set_scaling(train.covariates);
  fit(train, {}, [&] { return at::zeros({train.weights.size(0), scores_}); });
}

void CovariateModel::fit(const Batch& batch, std::vector<at::Tensor> more, const std::function<at::Tensor()>& scores) {
  std::ranges::copy(layer_.parameters(), std::back_inserter(more));
  if (more.empty()) return;
  const at::AutoGradMode with_gradients(true);
  torch::optim::LBFGS search(
      more, torch::optim::LBFGSOptions().max_iter(200).history_size(20).line_search_fn("strong_wolfe"));
  search.step([&] {
    search.zero_grad();
    // A standard normal prior on each weight. The slight one on all else keeps an absent grade's threshold finite.
    at::Tensor loss = task_->loss({layer_(scores(), batch.covariates)}, batch);
    if (layer_.covariate_weight().defined()) loss = loss + layer_.covariate_weight().square().sum() / 2;
    for (const at::Tensor& parameter : more) loss = loss + 1e-2 * parameter.square().sum();
    loss = loss / batch.weights.size(0);
    loss.backward();
    return loss;
  });
}

at::Tensor CovariateModel::residuals() const {
  const at::AutoGradMode with_gradients(true);
  const Batch train = batch_of(Split::train);
  const auto slope_at = [&](const at::Tensor& place) {
    const at::Tensor scores = place.repeat({train.weights.size(0), 1}).requires_grad_();
    return torch::autograd::grad({task_->loss({layer_(scores, train.covariates)}, train)}, {scores})[0];
  };
  const at::Tensor ones = at::ones({scores_}), slope = slope_at(0 * ones);
  const at::Tensor nearby = slope_at(0.37 * at::arange(1, scores_ + 1, at::kFloat) / scores_);
  // Huber's pull stops growing at one deviation, which would bend a straight line. With those from two deviations to
  // each side, it grows up to three.
  const at::Tensor is_capped = ((slope == nearby) & (slope != 0)).any(0);
  const at::Tensor pull = at::where(is_capped, slope + slope_at(-2 * ones) + slope_at(2 * ones), slope);
  // A truth that is met exactly pulls nowhere either, but does from a little way off.
  return (-pull).masked_fill((slope == 0) & (nearby == 0), NAN).to(at::kDouble);
}

std::pair<at::Tensor, at::Tensor> CovariateModel::weigh(const at::Tensor& held_out) {
  Batch train = batch_of(Split::train);
  train.weights = held_out.isfinite().any(1).to(at::kFloat);
  const at::Tensor spread = held_out.square().nanmean(0).sqrt().nan_to_num(1).clamp_min(1e-6);
  const at::Tensor scaled = (held_out / spread).nan_to_num(0).to(at::kFloat);
  const at::Tensor slope = at::zeros({scores_}).requires_grad_(), shift = at::zeros({scores_}).requires_grad_();
  // A slope stays above 0, so that the scans still rank exams where they seem to say nothing.
  const auto positive = [&] { return at::softplus(slope) + 1e-2; };
  fit(train, {slope, shift}, [&] { return scaled * positive() + shift; });
  return {positive().detach() / spread, shift.detach()};
}

Batch CovariateModel::batch_of(Split split) const {
  Batch batch;
  batch.exams = exams_in(manifest_, split);
  std::vector<float> labels, covariates;
  for (const int exam : batch.exams) {
    std::ranges::copy(manifest_.exams[exam].labels, std::back_inserter(labels));
    std::ranges::copy(covariate_inputs(manifest_.covariates, manifest_.exams[exam]), std::back_inserter(covariates));
  }
  const int64_t exams = std::ssize(batch.exams);
  batch.labels = at::tensor(labels).view({exams, std::ssize(manifest_.labels)});
  batch.covariates = at::tensor(covariates).view({exams, count_covariate_inputs(manifest_.covariates)});
  if (measured_series_ > 0) {
    std::vector<float> amounts;
    for (const int exam : batch.exams)
      std::ranges::copy(given_amounts(dataset_, exam, measured_series_), std::back_inserter(amounts));
    batch.covariates =
        at::cat({batch.covariates, measurements_of(at::tensor(amounts).view({exams, measured_series_, -1}))}, 1);
  }
  batch.weights = at::ones({exams});
  batch.exam_indices = at::tensor(batch.exams).to(at::kLong);
  return batch;
}

ExamRows CovariateModel::rows(Split split, const at::Tensor& scores) const {
  const Batch batch = batch_of(split);
  const at::Tensor own = scores.defined() ? scores.to(at::kFloat) : at::zeros({batch.weights.size(0), scores_});
  const at::Tensor logits = layer_(own, batch.covariates).detach().to(at::kDouble).contiguous();
  ExamRows rows;
  const double* row = logits.const_data_ptr<double>();
  for (const int exam : batch.exams) {
    rows[exam].assign(row, row + logits.size(1));
    row += logits.size(1);
  }
  return rows;
}

std::optional<double> CovariateModel::metric_of(const at::Tensor& held_out) {
  const auto [slope, shift] = weigh(held_out);
  ExamRows known = rows(Split::train, (held_out * slope + shift).nan_to_num(0));
  const at::Tensor has_scores = held_out.isfinite().any(1);
  const bool* is_known = has_scores.const_data_ptr<bool>();
  for (const int exam : exams_in(manifest_, Split::train)) {
    if (!*is_known++) known.erase(exam);
  }
  return mean_metric(*task_, manifest_, known);
}

NamedTensors CovariateModel::weights() const {
  return with_prefix(OutputLayer::module_name + std::string("."), state_of(layer_));
}

void CovariateModel::start(Model& model) const {
  load_state(*model.named_children()[OutputLayer::module_name], state_of(layer_), "the model of the covariates");
}

}  // namespace mri
