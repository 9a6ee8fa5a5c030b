#include "train/src/planning/trials.h"

#include <ATen/Parallel.h>

#include "batching/internal/sampling.h"
#include "batching/internal/slice_store.h"
#include "device/internal/host.h"
#include "mri/models/aggregator.h"
#include "train/src/candidates/features.h"
#include "train/src/candidates/measured_masks.h"
#include "train/src/candidates/ridge.h"
#include "train/src/options/heads.h"
#include "train/src/planning/choices.h"
#include "train/src/run/logs.h"
#include "train/src/step/memory.h"
#include "train/src/step/trainer.h"

namespace mri {
namespace {

double least(double bytes, const ProcessGroup& group) { return -static_cast<double>(group.max(-std::llround(bytes))); }

double bytes_to_learn(const Model& model) {
  double bytes = 0;
  for (const at::Tensor& parameter : model.parameters())
    bytes += parameter.requires_grad() ? static_cast<double>(parameter.nbytes()) : 0;
  return bytes;
}

// A ridge head has no rate, and no trial needs one.
LearningOptions for_trial(LearningOptions learning) {
  learning.lr = learning.lr.value_or(0);
  return learning;
}

int64_t reserved_bytes(const Dataset& dataset, const ModelPlan& plan) {
  return plan.resident ? resident_bytes(dataset, exams_in_use(dataset.manifest)) : 0;
}

// Of one pass over the training exams, from about `seconds` of it.
double seconds_of_training(Trainer& trainer, double seconds, const Hardware& hardware, Log& log) {
  const ModelPlan& plan = trainer.plan();
  const ProcessGroup& group = hardware.group;
  const Schedule schedule(plan.options.learning);
  const int64_t steps_to_warm = 3;
  int64_t steps = 0;
  double epochs = 0;
  Stopwatch stopwatch;
  const auto wants_more = [&] {
    return group.max(steps < 2 * steps_to_warm || stopwatch.elapsed() < seconds ? 1 : 0) == 1;
  };
  while (wants_more()) {
    Pass pass = trainer.begin_training("");
    while (!pass.done() && wants_more()) {
      log.progress("Timing some steps", std::min<int64_t>(99, std::llround(100 * stopwatch.elapsed() / seconds)), 100,
                   "%");
      const double before = pass.share_of(pass.packs_done());
      trainer.step(pass, schedule);
      epochs += pass.share_of(pass.packs_done()) - before;
      if (++steps != steps_to_warm) continue;
      synchronize(hardware.device);
      stopwatch.lap();
      epochs = 0;
    }
  }
  synchronize(hardware.device);
  log.progress("Timing some steps", 100, 100, "%");
  return slowest(stopwatch.elapsed() / epochs, group);
}

double seconds_of_ridge(const RunContext& run, const Dataset& part) {
  Log quiet;
  Ridge ridge(run, run.plan.candidates.front());
  Fold fold = make_fold(run, part, {}, quiet);
  fold.withheld.clear();
  return slowest(ridge.fit(fold).candidates.front().seconds, run.hardware.group);
}

EpochTime time_decoders(const RunContext& run, const Dataset& part, double models) {
  constexpr double seconds_of_a_ridge = 4;
  const CandidatePlan& plan = run.plan.candidates.front();
  const auto [step, encoding, measuring] = MeasuredMasks(run, plan).time(part);
  double slices = 0;
  for (const ExamDepth& depth : depths_of(part, exams_in_use(part.manifest))) slices += depth.slices;
  // One decoder measures a training exam, and the validation exams' masks get a pass of their own.
  const double once = slices * (2 * encoding + (0.6 * models + 1) * measuring) + models * seconds_of_a_ridge;
  return {slowest(models * decoder_steps_an_epoch * step, run.hardware.group), 0, slowest(once, run.hardware.group)};
}

}  // namespace

double slowest(double seconds, const ProcessGroup& group) {
  return static_cast<double>(group.max(std::llround(seconds * 1e9))) / 1e9;
}

MachineFacts measure_machine(const Hardware& hardware) {
  const ProcessGroup& group = hardware.group;
  return {hardware.device.is_cuda(), hardware.capture != nullptr, group.size,
          least(MemoryBudget{hardware, {}}.free_bytes(), group),
          least(static_cast<double>(available_host_bytes()) / group.size_on_host, group)};
}

NetworkCost measure_cost(Dataset dataset, FitOptions options, const Hardware& hardware) {
  constexpr int size_for_every_encoder = 112, tries = 4;
  options.prepare.size = size_for_every_encoder;
  options.model.reach = {1};
  options.model.cascade = 1;
  if (options.model.spatial_pooling == "focal") options.model.spatial_pooling = "layout";  // a trial has no real stacks
  if (measures_masks(options)) {  // then it is the cost of the encoder alone
    options.data.with_masks = false;
    dataset = {dataset.manifest, dataset.stacks, {}};
  }
  declare_data(dataset, options);
  const ModelPlan plan{options, describe_model(options, dataset.slice_labels.names)};
  const std::shared_ptr<Model> model = make_model(plan.model, plan.build());
  model->to(hardware.device);
  const std::unique_ptr<Task> task = make_task(dataset, options, hardware.device);
  Learner learner(*model, loss_for({}, *task), for_trial(options.learning), false);
  BatchShape shape = trial_shape(dataset, options);
  const auto pixels = static_cast<double>(shape.size * shape.size);
  autotune(false);
  const double bytes = bytes_a_slice(learner, shape, hardware);
  // A small or busy card gets a smaller trial.
  const double free = MemoryBudget{hardware, options.memory_gb}.free_bytes();
  shape.slices = hardware.device.is_cpu() ? int64_t{8} * at::get_num_threads()
                                          : std::llround(std::clamp(free / 2 / bytes, 1.0, 128.0));
  const Batch batch = trial_batch(shape, hardware, 0);
  double fastest = INFINITY;
  for (int attempt = 0; attempt < tries; ++attempt) {
    const Stopwatch stopwatch;
    learner.add_gradient(batch);
    synchronize(hardware.device);
    fastest = std::min(fastest, stopwatch.elapsed());
  }
  return {pixels / slowest(fastest / static_cast<double>(shape.slices), hardware.group),
          -least(-bytes, hardware.group) / pixels, bytes_to_learn(*model)};
}

ModelFacts measure_model(const Dataset& dataset, const ModelPlan& plan, int64_t useful_slices, const Hardware& hardware,
                         const Extensions& extensions) {
  const FitOptions& options = plan.options;
  const std::shared_ptr<Model> model = make_model(plan.model, plan.build());
  if (const Encoder* encoder = encoder_in(*model)) encoder->check_size(options.prepare.size);
  ModelFacts facts{.weight_bytes = bytes_to_learn(*model)};
  if (const auto* measuring = dynamic_cast<const SegmentAndMeasure*>(model.get())) {
    const at::NoGradGuard no_grad;
    BatchShape shape = trial_shape(dataset, options);
    shape.slices = 1;
    for (const at::Tensor& maps : measuring->encode(trial_batch(shape, {}, 0)).maps)
      facts.slice_features += maps.numel() / 2;
    facts.slice_features += shape.size * shape.size / 4;        // its mask
    facts.exam_features = 2 * measuring->head->weight.size(1);  // before and after centring
    return facts;
  }
  if (plan.on_features) {
    const auto& classifier = dynamic_cast<const Classifier&>(*model);
    facts.slice_features = classifier.head_feature_count();
    facts.exam_features =
        classifier.head().weight.size(1) + plan.model.series * (classifier.feature_count() - facts.slice_features);
    return facts;
  }
  model->to(hardware.device);
  const std::unique_ptr<Task> task = make_task(dataset, options, hardware.device);
  Learner learner(*model, loss_for(extensions, *task), options.learning, hardware.precision == at::kHalf);
  const Fits fits =
      memory_trial(learner, trial_shape(dataset, options), hardware, options.memory_gb, reserved_bytes(dataset, plan));
  facts.most_slices = most_slices_that_fit(
      useful_slices, [&](int64_t slices) { return hardware.group.max(fits(slices) ? 0 : 1) == 0; });
  return facts;
}

EpochTime time_an_epoch(const Dataset& dataset, const RunPlan& plan, const Hardware& hardware,
                        const Extensions& extensions, Log& log) {
  constexpr double seconds_to_save = 0.03;
  const std::vector<std::optional<int>> folds = folds_to_train(dataset.manifest);
  const auto models = static_cast<double>(folds.size());
  const Dataset part = with_fold_held_out(dataset, folds.front());
  if (plan.candidates.front().name == masks_name)
    return time_decoders({plan, dataset, hardware, extensions, {}}, part, models);
  const CandidatePlan& network = *std::ranges::find(plan.candidates, network_name, &CandidatePlan::name);
  ProgressLog quiet(log);
  FrozenFeatures features = plan.candidates.front().on_features
                                ? cached_features(dataset, plan.candidates.front(), hardware, quiet)
                                : FrozenFeatures();
  EpochTime time;
  if (plan.candidates.size() > 1)
    time.ridge =
        models *
        seconds_of_ridge({plan, dataset, hardware, extensions, {}, [&](const ModelPlan&) { return features; }}, part);

  Log silent;
  Trainer trainer(part, network, hardware, silent, extensions,
                  {.features = network.on_features ? features.by_slice : at::Tensor()});
  const double seconds = 60 * plan.options.minutes.value_or(default_minutes);
  const double training = models * seconds_of_training(trainer, std::min(0.02 * seconds, 15.0), hardware, log);
  const auto slices_in = [&](Split split, const SamplingOptions& sampling) {
    double slices = 0;
    for (const ExamDepth& depth : deepest_samples(part, exams_in(part.manifest, split), sampling))
      slices += depth.slices;
    return slices;
  };
  time.training = training + seconds_to_save * models;
  time.validation =
      training * cost_of_predicting * slices_in(Split::valid, {}) / slices_in(Split::train, plan.options.sampling);
  return time;
}

int64_t measure_evaluation(const Dataset& dataset, const ModelPlan& plan, const Hardware& hardware) {
  const FitOptions& options = plan.options;
  const std::shared_ptr<Model> model = make_model(plan.model, plan.build());
  model->to(hardware.device);
  const std::vector<int> validated = exams_in(dataset.manifest, options.data.folds > 0 ? Split::train : Split::valid);
  return slices_to_evaluate_at_once(*model, plan.model, dataset, validated, options.plan,
                                    {hardware, options.memory_gb, reserved_bytes(dataset, plan)});
}

}  // namespace mri
