#include "train/src/step/trainer.h"

#include <fmt/format.h>

#include "base/internal/random.h"
#include "batching/internal/sampling.h"
#include "device/internal/host.h"
#include "models/internal/files/weights.h"
#include "train/src/step/filler.h"
#include "train/src/step/first_model.h"
#include "train/src/step/memory.h"
#include "train/src/step/notes.h"
#include "train/src/targets/covariate_model.h"
#include "train/src/targets/targets.h"

namespace mri {
namespace {

std::shared_ptr<Model> place_model(const Dataset& dataset, const ModelPlan& plan, at::Device device, const Start& start,
                                   Log& log) {
  const bool resumes = start.state != nullptr;
  std::shared_ptr<Model> model =
      resumes && !plan.options.model.freeze_encoder ? make_model(plan.model, plan.build()) : first_model(plan, log);
  if (!resumes && plan.model.covariates + plan.model.measurements > 0)
    CovariateModel(dataset, plan.options, plan.model).start(*model);
  int64_t parameters = 0;
  for (const at::Tensor& parameter : model->parameters())
    parameters += parameter.requires_grad() ? parameter.numel() : 0;
  log.note(model_note(plan.options, parameters));
  model->slices_at_once = plan.slices_at_once;
  model->to(device);
  return model;
}

}  // namespace

OutputsLoss loss_for(const Extensions& extensions, const Task& task) {
  if (!extensions.loss) return std::bind_front(&Task::loss, &task);
  return [own = extensions.loss](const Outputs& outputs, const Batch& batch) { return own(outputs.logits, batch); };
}

Trainer::Trainer(const Dataset& dataset, ModelPlan plan, Hardware hardware, Log& log, Extensions extensions,
                 const Start& start)
    : plan_(std::move(plan)),
      hardware_(std::move(hardware)),
      extensions_(std::move(extensions)),
      task_(make_task(dataset, plan_.options, hardware_.device)),
      setting_{dataset, *task_, hardware_, extensions_, log},
      model_(place_model(dataset, plan_, hardware_.device, start, log)),
      learner_(*model_, loss_for(extensions_, *task_), plan_.options.learning, hardware_.precision == at::kHalf),
      all_reduce_(hardware_.connection ? hardware_.connection() : AllReduce()),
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

  LoaderOptions loading = loader_options(hardware_, options.runtime, options.plan, plan_.resident);
  loading.adjacent = options.model.adjacent;
  if (start.features.defined()) loading.features = start.features.to(hardware_.device);
  valid_loader_.emplace(dataset, exams_in(dataset.manifest, Split::valid), loading, log);

  BatchShape shape = trial_shape(dataset, options);
  loading.training = true;
  // Another's encoder may have live statistics of its own.
  loading.few_shapes = loading.few_shapes && !plan_.on_features && planner.batching() == Batching::packed &&
                       !options.model.custom_encoder && ignores_filler(learner_, shape, hardware_, log);
  if (const std::optional<double> filler = traits_of(options).most_filler;
      filler && loading.fixed_shape && planner.batching() == Batching::packed) {
    loading.most_filler = *filler;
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
  replay_ = Replay::checked(learner_, shape, hardware_, setting_.log);
  // The graph keeps its memory. Validation runs beside it, and so does an exam that is deeper than a pack.
  const auto drop_graph = [&](std::string_view other) {
    replay_.reset();
    setting_.log.warn(fmt::format(
        "The CUDA graph does not fit in memory beside {}. Going on with the plain path, which is slower.", other));
  };
  if (replay_ && deepest_exam > shape.slices &&
      !memory_trial(learner_, shape, hardware_, plan_.options.memory_gb, 0)(deepest_exam))
    drop_graph("the deepest exam");
  if (replay_ && !shrink_validation_slabs()) drop_graph("validation");
  if (!replay_ && hardware_.device.is_cuda()) cuda::release_cached_memory();
}

bool Trainer::shrink_validation_slabs() {
  const Dataset& dataset = setting_.dataset;
  try {
    const int64_t slices =
        slices_to_evaluate_at_once(*model_, plan_.model, dataset, exams_in(dataset.manifest, Split::valid),
                                   plan_.options.plan, {hardware_, plan_.options.memory_gb});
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
    if (extensions_.augmentation || plan_.options.model.custom_encoder) {
      at::manual_seed(Random{static_cast<uint64_t>(plan_.options.learning.seed), static_cast<uint64_t>(pass.epoch()),
                             static_cast<uint64_t>(pass.packs_done())}
                          .bits());
    }
    if (extensions_.augmentation) extensions_.augmentation(*batch);
    pass.add(*batch,
             replays && replay_->takes(*batch) ? replay_->add_gradient(*batch) : learner_.add_gradient(*batch, lap),
             true);
    if (lap) lap("metrics");
  }
  if (all_reduce_) learner_.share(all_reduce_, hardware_.group.size);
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
