#include "train/src/tasks/covariate_model.h"

#include <ATen/ATen.h>
#include <torch/optim/lbfgs.h>

#include "models/internal/files/weights.h"
#include "models/internal/networks/measurements.h"
#include "train/src/tasks/mask_rules.h"
#include "volumes/internal/layouts/covariates.h"

namespace mri {

CovariateModel::CovariateModel(const Dataset& dataset, const FitOptions& options, const ModelDescription& description)
    : dataset_(dataset),
      manifest_(dataset.manifest),
      measured_series_(description.measurements > 0 ? description.series : 0),
      scores_(description.score_count()),
      layer_(description) {
  const Batch train = batch_of(Split::train);
  layer_.set_scaling(train.covariates);
  const std::unique_ptr<Task> task = make_task_of_exams(dataset, options, at::kCPU);
  const at::AutoGradMode with_gradients(true);
  torch::optim::LBFGS search(
      layer_.parameters(), torch::optim::LBFGSOptions().max_iter(200).history_size(20).line_search_fn("strong_wolfe"));
  search.step([&] {
    search.zero_grad();
    // A standard normal prior on each weight. The slight one on all else keeps an absent grade's threshold finite.
    at::Tensor loss = task->loss({logits_of(train)}, train) + layer_.covariate_weight().square().sum() / 2;
    for (const at::Tensor& parameter : layer_.parameters()) loss = loss + 1e-2 * parameter.square().sum();
    loss = loss / train.weights.size(0);
    loss.backward();
    return loss;
  });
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

at::Tensor CovariateModel::logits_of(const Batch& batch) const {
  return layer_(at::zeros({batch.weights.size(0), scores_}), batch.covariates);
}

ExamRows CovariateModel::rows(Split split) const {
  const Batch batch = batch_of(split);
  const at::Tensor logits = logits_of(batch).detach().to(at::kDouble).contiguous();
  ExamRows rows;
  const double* row = logits.const_data_ptr<double>();
  for (const int exam : batch.exams) {
    rows[exam].assign(row, row + logits.size(1));
    row += logits.size(1);
  }
  return rows;
}

void CovariateModel::start(Model& model) const {
  load_state(*model.named_children()[OutputLayer::module_name], state_of(layer_), "the model of the covariates");
}

}  // namespace mri
