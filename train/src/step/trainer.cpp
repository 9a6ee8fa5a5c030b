#include "train/src/step/trainer.h"

#include <fmt/format.h>

#include "base/internal/random.h"
#include "batching/internal/sampling.h"
#include "device/internal/host.h"
#include "models/internal/files/weights.h"
#include "models/internal/networks/blend.h"
#include "train/src/step/filler.h"
#include "train/src/step/first_model.h"
#include "train/src/step/memory.h"
#include "train/src/step/notes.h"
#include "train/src/step/ridge_head.h"
#include "train/src/tasks/covariate_model.h"

namespace mri {
namespace {

std::shared_ptr<Model> place_model(const Dataset& dataset, const RunPlan& plan, const Start& start, Log& log) {
  const bool resumes = start.state != nullptr;
  std::shared_ptr<Model> model =
      resumes && !plan.options.model.freeze_encoder ? make_model(plan.model, plan.build()) : first_model(plan, log);
  for (size_t member = 0; member < start.tuned.size(); ++member)
    load_state(*dynamic_cast<Blend&>(*model).tuned.at(member), start.tuned[member], "a network of the blend");
  if (!resumes && plan.options.learning.head == Head::ridge)
    fit_ridge_head(dynamic_cast<Classifier&>(*model), dataset, plan, start.features, log);
  else if (!resumes && plan.model.covariates + plan.model.measurements > 0)
    CovariateModel(dataset, plan.options, plan.model).start(*model);
  int64_t parameters = 0;
  for (const at::Tensor& parameter : model->parameters())
    parameters += parameter.requires_grad() ? parameter.numel() : 0;
  log.note(model_note(plan.options, parameters));
  model->slices_at_once = plan.slices_at_once;
  model->to(plan.hardware.device);
  return model;
}

}  // namespace

Trainer::Trainer(const Dataset& dataset, RunPlan plan, Log& log, const Start& start)
    : plan_(std::move(plan)),
      task_(make_task(dataset, plan_.options, plan_.hardware.device)),
      setting_{dataset, *task_, plan_.hardware, plan_.extensions, log},
      model_(place_model(dataset, plan_, start, log)),
      learner_(*model_, loss_for(plan_, *task_), plan_.options.learning, plan_.hardware.precision == at::kHalf),
      all_reduce_(plan_.hardware.connection ? plan_.hardware.connection() : AllReduce()),
      next_epoch_(start.epoch),
      first_pack_(start.pack) {
  for (const auto& [name, tensor] : state_of(*model_)) {
    if (plan_.options.model.freeze_encoder && name.starts_with("encoder.")) learner_.frozen[name] = tensor;
  }
  if (start.state != nullptr) learner_.restore(*start.state);
  const FitOptions& options = plan_.options;
  const std::vector<int> train = exams_in(dataset.manifest, Split::train);
  const std::vector<ExamDepth> depths = deepest_samples(dataset, train, options.sampling);
  const Planner planner(depths, options.plan);
  learner_.loss_divisor =
      planner.exams_per_pack() * *options.learning.accumulate * static_cast<double>(task_->most_loss_terms());
  log.note(batching_note(planner, options, plan_.resident));

  LoaderOptions loading = loader_options(plan_.hardware, options.runtime, options.plan, plan_.resident);
  loading.adjacent = options.model.adjacent;
  loading.features = start.features;
  valid_loader_.emplace(dataset, exams_in(dataset.manifest, Split::valid), loading, log);

  BatchShape shape = trial_shape(dataset, options);
  loading.training = true;
  // Another's encoder may have live statistics of its own.
  loading.few_shapes = loading.few_shapes && !plan_.on_features && planner.batching() == Batching::packed &&
                       !options.model.custom_encoder && ignores_filler(learner_, shape, plan_.hardware, log);
  if (loading.fixed_shape && options.data.has_masks() && planner.batching() == Batching::packed) {
    loading.most_filler = most_filler_with_masks;
    log.note(fmt::format("Steps of one shape: {:.0f}%",
                         100 * planner.share_at_budget(planner.plan(options.learning.seed, 1), loading.most_filler)));
  }
  loading.augment = options.augment;
  loading.sampling = options.sampling;
  loading.seed = options.learning.seed;
  loading.first_epoch = start.epoch;
  loading.first_pack = start.pack;
  train_loader_.emplace(dataset, train, loading, log);

  // A data set that fills no pack never has the fixed shape.
  if (!plan_.graph || planner.plan(0, 0).size() == 1) return;
  shape.slices = planner.slice_budget();
  shape.slots = planner.slots();
  capture_step(shape, std::ranges::max(depths, {}, &ExamDepth::slices).slices);
}

void Trainer::capture_step(const BatchShape& shape, int deepest_exam) {
  replay_ = Replay::checked(learner_, shape, plan_.hardware, setting_.log);
  // The graph keeps its memory. Validation runs beside it, and so does an exam that is deeper than a pack.
  const auto drop_graph = [&](std::string_view other) {
    replay_.reset();
    setting_.log.warn(fmt::format(
        "The CUDA graph does not fit in memory beside {}. Going on with the plain path, which is slower.", other));
  };
  if (replay_ && deepest_exam > shape.slices &&
      !memory_trial(learner_, shape, plan_.hardware, plan_.options.memory_gb, 0)(deepest_exam))
    drop_graph("the deepest exam");
  if (replay_ && !shrink_validation_slabs()) drop_graph("validation");
  if (!replay_ && plan_.hardware.device.is_cuda()) cuda::release_cached_memory();
}

bool Trainer::shrink_validation_slabs() {
  const Dataset& dataset = setting_.dataset;
  try {
    const int64_t slices =
        slices_to_evaluate_at_once(*model_, plan_.model, dataset, exams_in(dataset.manifest, Split::valid),
                                   plan_.options.plan, {plan_.hardware, plan_.options.memory_gb});
    model_->slices_at_once = std::min(model_->slices_at_once, slices);
    return true;
  } catch (const Error&) {
    return false;
  } catch (const c10::Error& error) {
    if (!is_out_of_memory(error)) throw;
    return false;
  }
}

Pass Trainer::begin_training(std::string activity) {
  // Packs of many sizes leave holes in the heap, which would add up. Seldom, since the pages must be fetched again.
  if (next_epoch_ % 10 == 9) release_freed_memory();
  model_->train();
  return {setting_, *train_loader_, next_epoch_++, std::exchange(first_pack_, 0), std::move(activity)};
}

void Trainer::step(Pass& pass, const Schedule& schedule, const Lap& lap) {
  const int packs = *plan_.options.learning.accumulate;
  learner_.optimizer.set_rate(
      schedule.rate(pass.share_of(pass.packs_done()), pass.share_of(pass.packs_done() + packs)));
  // A replay cannot be timed in parts.
  const bool replays = replay_ && !lap;
  for (int pack = 0; pack < packs && !pass.done(); ++pack) {
    std::optional<Batch> batch = pass.next(lap);
    if (!batch) continue;
    if (plan_.extensions.augmentation || plan_.options.model.custom_encoder) {
      at::manual_seed(Random{static_cast<uint64_t>(plan_.options.learning.seed), static_cast<uint64_t>(pass.epoch()),
                             static_cast<uint64_t>(pass.packs_done())}
                          .bits());
    }
    if (plan_.extensions.augmentation) plan_.extensions.augmentation(*batch);
    pass.add(*batch,
             replays && replay_->takes(*batch) ? replay_->add_gradient(*batch) : learner_.add_gradient(*batch, lap),
             true);
    if (lap) lap("metrics");
  }
  if (all_reduce_) learner_.share(all_reduce_, plan_.hardware.group.size);
  if (replays) {
    replay_->update();
  } else {
    learner_.update();
  }
  pass.add_fault(learner_.optimizer.fault());
  if (lap) lap("update");
}

PassFigures Trainer::validate(std::string activity) {
  const at::NoGradGuard no_grad;
  model_->eval();
  learner_.swap_average();
  Pass pass(setting_, *valid_loader_, 0, 0, std::move(activity));
  while (!pass.done()) {
    if (const std::optional<Batch> batch = pass.next()) {
      const Outputs outputs = model_->outputs(*batch);
      pass.add(*batch, StepOutput::of(outputs, learner_.loss(outputs, *batch)), false);
    }
  }
  learner_.swap_average();
  return pass.finish();
}

}  // namespace mri
