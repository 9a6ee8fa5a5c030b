#include "train/src/trainer.h"

#include <fmt/format.h>

#include "batching/src/collate.h"
#include "models/src/weights.h"
#include "train/src/step/memory.h"
#include "train/src/summary.h"

namespace mri {
namespace {

std::shared_ptr<Classifier> make_model(const Manifest& manifest, const FitOptions& options, at::Device device,
                                       Log& log) {
  auto model = std::make_shared<Classifier>(options.model, std::ssize(manifest.series), std::ssize(manifest.labels),
                                            options.learning.seed);
  if (options.prepare.size < model->encoder().smallest_size()) {
    throw Error(fmt::format("This encoder needs --size {} or more, not {}.", model->encoder().smallest_size(),
                            options.prepare.size));
  }
  if (!options.weights.empty()) load_encoder(model->encoder(), options.weights);
  int64_t parameters = 0;
  for (const at::Tensor& parameter : model->parameters()) parameters += parameter.numel();
  log.note(fmt::format("Model: {} parameters, from {}; learning rate {}", parameters,
                       options.weights.empty() ? "random weights" : options.weights.string(), *options.learning.lr));
  model->to(device);
  return model;
}

// Each class carries half of a label's weight, and the mean weight stays 1.
WeightedLoss make_loss(const Manifest& manifest, bool balance, at::Device device) {
  const std::vector<int> train = exams_in(manifest, Split::train);
  std::vector<float> of_negatives(manifest.labels.size(), 1);
  std::vector<float> of_positives(manifest.labels.size(), 1);
  for (size_t label = 0; balance && label < manifest.labels.size(); ++label) {
    const ClassCounts counts = count_classes(manifest, train, label);
    const float half = static_cast<float>(counts.negatives + counts.positives) / 2;
    of_negatives[label] = half / static_cast<float>(counts.negatives);
    of_positives[label] = half / static_cast<float>(counts.positives);
  }
  return {at::tensor(of_negatives).to(device), at::tensor(of_positives).to(device)};
}

}  // namespace

Trainer::Trainer(const Dataset& dataset, FitOptions options, const Hardware& hardware, Log& log)
    : dataset_(dataset),
      options_(std::move(options)),
      hardware_(hardware),
      log_(log),
      model_(make_model(dataset.manifest, options_, hardware.device, log)),
      learner_{*model_, make_loss(dataset.manifest, options_.learning.balance_classes, hardware.device),
               AdamW(model_->parameters(), options_.learning.weight_decay, hardware.precision == at::kHalf)} {
  const Manifest& manifest = dataset.manifest;
  options_.data.labels = manifest.labels;
  options_.data.series = manifest.series;
  const std::vector<int> train = exams_in(manifest, Split::train);
  const std::vector<int> valid = exams_in(manifest, Split::valid);
  std::vector<int> both = train;
  both.insert(both.end(), valid.begin(), valid.end());
  LoaderOptions loading = loader_options(hardware, options_.runtime, options_.plan, dataset, both);

  const std::vector<ExamDepth> depths = depths_of(dataset, train);
  BatchShape shape{.slices = 0,
                   .size = options_.prepare.size,
                   .slots = 1,
                   .series = std::ssize(manifest.series),
                   .labels = std::ssize(manifest.labels)};
  const Fits fits =
      memory_trial(learner_, shape, hardware, options_.memory_gb, loading.resident ? resident_bytes(dataset, both) : 0);
  fit_steps_in_memory(depths, fits, options_, log);

  const Planner planner(depths, options_.plan);
  const bool packed = planner.batching() == Batching::packed;
  if (packed) options_.plan.slice_budget = planner.slice_budget();
  learner_.loss_divisor = planner.exams_per_pack() * options_.learning.accumulate * static_cast<double>(shape.labels);
  log.note(describe_batching(planner, options_, loading.resident));

  loading.plan = options_.plan;
  valid_loader_.emplace(dataset, valid, loading, log);
  loading.training = true;
  loading.augment = options_.augment;
  loading.seed = options_.learning.seed;
  train_loader_.emplace(dataset, train, loading, log);

  // A data set that fills no pack never has the fixed shape.
  if (hardware.device.is_cuda() && options_.cuda_graph && packed && planner.plan(0, 0).size() > 1) {
    shape.slices = planner.slice_budget();
    shape.slots = planner.slots();
    replay_ = Replay::checked(learner_, shape, hardware, cuda::capture, log);
  }
}

Pass Trainer::begin_training(std::string activity) {
  model_->train();
  return {*train_loader_, dataset_, hardware_.device, std::move(activity), log_};
}

bool Trainer::step(Pass& pass, const Schedule& schedule, const Lap& lap) {
  const std::optional<Batch> batch = pass.next(lap);
  if (!batch) return false;
  if (packs_since_update_ == 0) learner_.optimizer.set_rate(schedule.rate(pass.progress()));

  // A replay cannot be timed in parts.
  const bool replayed = replay_ && !lap && replay_->takes(*batch);
  pass.add(*batch, replayed ? replay_->add_gradient(*batch) : learner_.add_gradient(*batch, lap));
  if (lap) lap("metrics");

  if (++packs_since_update_ == options_.learning.accumulate || pass.progress() == 1) {
    if (replayed) {
      replay_->update();
    } else {
      learner_.optimizer.update();
    }
    packs_since_update_ = 0;
  }
  if (lap) lap("update");
  return true;
}

PassFigures Trainer::validate(std::string activity) {
  return evaluate(*model_, &learner_.loss, Pass(*valid_loader_, dataset_, hardware_.device, std::move(activity), log_));
}

}  // namespace mri
