#include "train/src/loop/timing.h"

#include <ATen/Parallel.h>

#include "batching/internal/sampling.h"
#include "train/src/loop/features.h"
#include "train/src/options/defaults.h"
#include "train/src/step/trainer.h"
#include "train/src/step/trial.h"
#include "train/src/tasks/mask_rules.h"

namespace mri {
namespace {

double slowest(double seconds, const ProcessGroup& group) {
  return static_cast<double>(group.max(std::llround(seconds * 1e9))) / 1e9;
}

}  // namespace

double pixels_a_second(const Dataset& dataset, FitOptions options, const Hardware& hardware) {
  constexpr int size_for_every_encoder = 112, tries = 4;
  options = with_data_declared(dataset, std::move(options));
  options.prepare.size = size_for_every_encoder;
  if (has_residual_unet(options)) {
    options.model.reach = {1};
    options.model = with_levels(options.model, dataset, options.prepare.size);
  }
  const RunPlan plan{options, describe_model(options, dataset.slice_labels.names), hardware, {}};
  const std::shared_ptr<Model> model = make_model(plan.model, plan.build());
  model->to(hardware.device);
  const std::unique_ptr<Task> task = make_task(dataset, options, hardware.device);
  Learner learner(*model, loss_for(plan, *task), options.learning, false);
  BatchShape shape = trial_shape(dataset, options);
  shape.slices = hardware.device.is_cpu() ? 8 * at::get_num_threads() : 128;
  const Batch batch = trial_batch(shape, hardware, 0);
  double least = INFINITY;
  for (int attempt = 0; attempt < tries; ++attempt) {
    const Stopwatch stopwatch;
    learner.add_gradient(batch);
    synchronize(hardware.device);
    least = std::min(least, stopwatch.elapsed());
  }
  return static_cast<double>(shape.slices * shape.size * shape.size) / slowest(least, hardware.group);
}

EpochCost time_an_epoch(const Dataset& dataset, const RunPlan& plan, double seconds, Log& log) {
  constexpr double seconds_to_save = 0.03;
  const std::vector<std::optional<int>> folds = folds_to_train(dataset.manifest);
  const Dataset part = with_fold_held_out(dataset, folds.front());
  const ProcessGroup& group = plan.hardware.group;
  Log quiet;
  Trainer trainer(part, plan, quiet, {.features = cached_features(dataset, plan, quiet)});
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
      synchronize(plan.hardware.device);
      stopwatch.lap();
      epochs = 0;
    }
  }
  synchronize(plan.hardware.device);
  log.progress("Timing some steps", 100, 100, "%");
  const double training = slowest(stopwatch.elapsed() / epochs, group) * static_cast<double>(folds.size());
  const auto slices_in = [&](Split split, const SamplingOptions& sampling) {
    double slices = 0;
    for (const ExamDepth& depth : deepest_samples(part, exams_in(part.manifest, split), sampling))
      slices += depth.slices;
    return slices;
  };
  const double validation =
      training * cost_of_predicting * slices_in(Split::valid, {}) / slices_in(Split::train, plan.options.sampling);
  return {training + seconds_to_save * static_cast<double>(folds.size()), validation};
}

}  // namespace mri
