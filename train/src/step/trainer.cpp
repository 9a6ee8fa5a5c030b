#include "train/src/step/trainer.h"

#include <fmt/format.h>

#include "batching/internal/slice_store.h"
#include "batching/internal/sampling.h"
#include "models/internal/files/weights.h"
#include "mri/models/classifier.h"
#include "train/src/loop/defaults.h"
#include "device/internal/host.h"
#include "train/src/step/filler.h"
#include "train/src/step/memory.h"
#include "train/src/loop/summary.h"
#include "base/internal/random.h"

namespace mri {
namespace {

FitOptions with_data(const Dataset& dataset, FitOptions options) {
  declare_data(dataset, options);
  return options;
}

std::shared_ptr<Model> place_model(const FitOptions& options, bool resumes, at::Device device, Log& log) {
  std::shared_ptr<Model> model = resumes ? make_model(options) : first_model(options, log);
  int64_t parameters = 0;
  for (const at::Tensor& parameter : model->parameters())
    parameters += parameter.requires_grad() ? parameter.numel() : 0;
  log.note(describe_model(options, parameters));
  model->to(device);
  return model;
}

}  // namespace

std::shared_ptr<Model> first_model(const FitOptions& options, Log& log) {
  std::shared_ptr<Model> model = make_model(options);
  if (const std::filesystem::path file = first_weights(options, log); !file.empty())
    load_encoder(dynamic_cast<Classifier&>(*model).encoder(), file);
  return model;
}

Trainer::Trainer(const Dataset& dataset, FitOptions options, const Hardware& hardware, Log& log, const Start& start)
    : options_(with_data(dataset, std::move(options))),
      hardware_(hardware),
      extensions_(start.extensions),
      task_(make_task(dataset, options_, hardware.device)),
      setting_{dataset, *task_, hardware_, extensions_, log},
      model_(place_model(options_, start.state != nullptr, hardware.device, log)),
      learner_(*model_, extensions_.loss ? extensions_.loss : Loss(std::bind_front(&Task::loss, task_.get())),
               options_.learning, hardware.precision == at::kHalf),
      all_reduce_(connect(hardware)),
      next_epoch_(start.epoch),
      first_pack_(start.pack) {
  if (start.state != nullptr) learner_.restore(*start.state);
  const Manifest& manifest = dataset.manifest;
  const std::vector<int> train = exams_in(manifest, Split::train);
  const std::vector<int> valid = exams_in(manifest, Split::valid);
  std::vector<int> both = train;
  both.insert(both.end(), valid.begin(), valid.end());
  LoaderOptions loading = loader_options(hardware, options_.runtime, options_.plan, dataset, both, options_.memory_gb);
  loading.adjacent = options_.model.adjacent;
  loading.features = start.features;

  const std::vector<ExamDepth> depths = deepest_samples(dataset, train, options_.sampling);
  BatchShape shape{.slices = 0,
                   .size = options_.prepare.size,
                   .slots = 1,
                   .series = std::ssize(manifest.series),
                   .labels = std::ssize(manifest.labels),
                   .channels = loading.adjacent ? 3 : 1,
                   .masks = !dataset.masks.empty(),
                   .exam = train.front()};
  const bool encodes = !start.features.defined();
  const bool packed = options_.plan.batching == Batching::packed;
  // A program's own loss may use the batch's exams, or state of its own. A graph would freeze both, unnoticed.
  const bool wants_graph = hardware.capture && options_.cuda_graph && encodes && packed && !extensions_.loss;
  if (encodes) fit_in_memory(depths, shape, loading.resident ? resident_bytes(dataset, both) : 0, wants_graph);

  const Planner planner(depths, options_.plan);
  if (packed) options_.plan.slice_budget = planner.slice_budget();
  options_.shrink_to_fit = false;
  learner_.loss_divisor =
      planner.exams_per_pack() * *options_.learning.accumulate * static_cast<double>(task_->most_loss_terms());
  log.note(describe_batching(planner, options_, loading.resident));
  if (hardware.capture && options_.cuda_graph && extensions_.loss)
    log.note("No CUDA graph, since the loss is your own");

  loading.plan = options_.plan;
  valid_loader_.emplace(dataset, valid, loading, log);
  loading.training = true;
  // Another's encoder may have live statistics of its own.
  loading.few_shapes = loading.few_shapes && encodes && packed && !options_.model.custom_encoder &&
                       ignores_filler(learner_, shape, hardware, log);
  loading.augment = options_.augment;
  loading.sampling = options_.sampling;
  loading.seed = options_.learning.seed;
  loading.first_epoch = start.epoch;
  loading.first_pack = start.pack;
  train_loader_.emplace(dataset, train, loading, log);

  // A data set that fills no pack never has the fixed shape.
  if (!wants_graph || planner.plan(0, 0).size() == 1) return;
  shape.slices = planner.slice_budget();
  shape.slots = planner.slots();
  capture_step(shape, std::ranges::max(depths, {}, &ExamDepth::slices).slices);
}

void Trainer::fit_in_memory(const std::vector<ExamDepth>& depths, const BatchShape& shape, int64_t reserved_bytes,
                            bool with_graph) {
  const Fits fits_here = memory_trial(learner_, shape, hardware_, options_.memory_gb, reserved_bytes);
  const Fits fits_everywhere = [&](int64_t slices) { return hardware_.group.max(fits_here(slices) ? 0 : 1) == 0; };
  fit_steps_in_memory(depths, fits_everywhere, options_, setting_.log, with_graph);
}

void Trainer::capture_step(const BatchShape& shape, int deepest_exam) {
  replay_ = Replay::checked(learner_, shape, hardware_, setting_.log);
  // The graph keeps its memory, and an exam that is deeper than a pack runs beside it.
  if (replay_ && deepest_exam > shape.slices &&
      !memory_trial(learner_, shape, hardware_, options_.memory_gb, 0)(deepest_exam)) {
    replay_.reset();
    setting_.log.warn(
        "The CUDA graph does not fit in memory beside the deepest exam. Going on with the plain path, which is "
        "slower.");
  }
  if (!replay_ && hardware_.device.is_cuda()) cuda::release_cached_memory();
}

Pass Trainer::begin_training(std::string activity) {
  // Packs of many sizes leave holes in the heap, which would add up. Seldom, since the pages must be fetched again.
  if (next_epoch_ % 10 == 9) release_freed_memory();
  model_->train();
  return {setting_, *train_loader_, next_epoch_++, std::exchange(first_pack_, 0), std::move(activity)};
}

void Trainer::step(Pass& pass, const Schedule& schedule, const Lap& lap) {
  const int packs = *options_.learning.accumulate;
  learner_.optimizer.set_rate(
      schedule.rate(pass.share_of(pass.packs_done()), pass.share_of(pass.packs_done() + packs)));
  // A replay cannot be timed in parts.
  const bool replays = replay_ && !lap;
  for (int pack = 0; pack < packs && !pass.done(); ++pack) {
    std::optional<Batch> batch = pass.next(lap);
    if (!batch) continue;
    if (extensions_.augmentation || options_.model.custom_encoder) {
      at::manual_seed(Random{static_cast<uint64_t>(options_.learning.seed), static_cast<uint64_t>(pass.epoch()),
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
      const at::Tensor logits = model_->forward(*batch);
      pass.add(*batch, {logits, learner_.loss(logits, *batch)}, false);
    }
  }
  learner_.swap_average();
  return pass.finish();
}

}  // namespace mri
