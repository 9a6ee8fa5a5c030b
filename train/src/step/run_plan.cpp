#include "train/src/step/run_plan.h"

#include "batching/internal/sampling.h"
#include "batching/internal/slice_store.h"
#include "mri/models/classifier.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/src/options/defaults.h"
#include "train/src/step/filler.h"
#include "train/src/step/memory.h"
#include "train/src/tasks/mask_rules.h"
#include "volumes/internal/layouts/folds.h"

namespace mri {
namespace {

std::vector<int> exams_in_use(const Manifest& manifest) {
  std::vector<int> exams = exams_in(manifest, Split::train);
  std::ranges::copy(exams_in(manifest, Split::valid), std::back_inserter(exams));
  return exams;
}

// Whole scans where they fit, and else slabs that leave some room.
void choose_slabs(const Dataset& dataset, const Fits& fits, FitOptions& options, Log& log) {
  const std::vector<ExamDepth> depths =
      deepest_samples(dataset, exams_in(dataset.manifest, Split::train), options.sampling);
  const int deepest = std::ranges::max(depths, {}, &ExamDepth::slices).slices;
  int slices = deepest;
  while (slices > 8 && !fits(slices)) slices = slices * 3 / 4;
  if (slices == deepest) return;
  options.sampling.slices = std::max<int>(1, slices / std::max<int>(1, static_cast<int>(dataset.mask_series.size())));
  log.note(fmt::format("Chose --train-slices {}: {} do not fit in memory", *options.sampling.slices, deepest));
}

// The first fold settles the slice budget, and the others must fit with it.
RunPlan with_steps_that_fit(const Dataset& dataset, RunPlan plan, bool may_choose_slabs, Log& log) {
  const Hardware& hardware = plan.hardware;
  FitOptions& options = plan.options;
  const std::shared_ptr<Model> model = make_model(plan.model, plan.build());
  if (const Encoder* encoder = encoder_in(*model)) encoder->check_size(options.prepare.size);
  model->to(hardware.device);
  const std::unique_ptr<Task> task = make_task(dataset, options, hardware.device);
  Learner learner(*model, loss_for(plan, *task), options.learning, hardware.precision == at::kHalf);
  const int64_t reserved = plan.resident ? resident_bytes(dataset, exams_in_use(dataset.manifest)) : 0;
  const Fits fits_here =
      plan.on_features ? Fits([](int64_t /*slices*/) { return true; })
                       : memory_trial(learner, trial_shape(dataset, options), hardware, options.memory_gb, reserved);
  // On a GPU each try takes a step's time, and the folds mostly ask the same.
  int64_t known_to_fit = 0;
  const Fits fits_everywhere = [&](int64_t slices) {
    if (slices > known_to_fit && hardware.group.max(fits_here(slices) ? 0 : 1) == 0) known_to_fit = slices;
    return slices <= known_to_fit;
  };
  if (may_choose_slabs) choose_slabs(dataset, fits_everywhere, options, log);
  if (has_residual_unet(options) && options.model.unet_norm == UNetNorm::automatic) {
    options.model.unet_norm = options.sampling.slices ? UNetNorm::batch : UNetNorm::stack;
    plan.model.normalises_by_stack = !options.sampling.slices;
  }
  for (const std::optional<int> fold : folds_to_train(dataset.manifest)) {
    std::vector<int> train = exams_in(dataset.manifest, Split::train);
    std::erase_if(train, [&](int exam) { return fold && dataset.manifest.exams[exam].fold == fold; });
    const std::vector<ExamDepth> depths = deepest_samples(dataset, train, options.sampling);
    if (hardware.capture && options.data.has_masks() && options.plan.batching == Batching::packed &&
        !options.plan.slice_budget)
      options.plan.slice_budget = budget_for_one_shape(depths, options.plan);
    fit_steps_in_memory(depths, fits_everywhere, options, log, plan.graph);
    if (options.plan.batching == Batching::packed)
      options.plan.slice_budget = Planner(depths, options.plan).slice_budget();
    options.shrink_to_fit = false;
  }
  const std::vector<int> validated = exams_in(dataset.manifest, options.data.folds > 0 ? Split::train : Split::valid);
  plan.slices_at_once = slices_to_evaluate_at_once(*model, plan.model, dataset, validated, options.plan,
                                                   {hardware, options.memory_gb, reserved});
  return plan;
}

}  // namespace

RunPlan plan_run(const Dataset& dataset, FitOptions options, const Hardware& hardware, Log& log,
                 const Extensions& extensions, const std::optional<ModelDescription>& stored) {
  options = with_data_declared(dataset, std::move(options));
  if (!stored && has_residual_unet(options)) options.model = with_levels(options.model, dataset, options.prepare.size);
  RunPlan plan{options, stored ? *stored : describe_model(options, dataset.slice_labels.names), hardware, extensions};
  plan.on_features = options.model.freeze_encoder && !options.augment.enabled && !extensions.augmentation;
  plan.resident =
      keeps_resident(hardware, options.runtime.storage, dataset, exams_in_use(dataset.manifest), options.memory_gb);
  const bool may_replay = hardware.capture && options.cuda_graph;
  // A program's own loss may use the batch's exams, or state of its own. A graph would freeze both, unnoticed.
  if (may_replay && extensions.loss) log.note("No CUDA graph, since the loss is your own");
  plan.graph = may_replay && !extensions.loss && !plan.on_features && options.plan.batching == Batching::packed;
  plan = with_steps_that_fit(dataset, plan, !stored && options.preset == "auto" && options.data.segment, log);
  if (hardware.device.is_cuda()) cuda::release_cached_memory();
  return plan;
}

std::vector<std::optional<int>> folds_to_train(const Manifest& manifest) {
  const std::vector<int> folds = folds_of(manifest);
  if (folds.empty()) return {std::nullopt};
  return {folds.begin(), folds.end()};
}

Dataset with_fold_held_out(Dataset dataset, std::optional<int> fold) {
  for (Exam& exam : dataset.manifest.exams) {
    if (fold && exam.fold == fold) exam.split = Split::valid;
  }
  return dataset;
}

BatchShape trial_shape(const Dataset& dataset, const FitOptions& options) {
  BatchShape shape = shape_for(dataset, options.prepare.size, options.model.adjacent);
  const std::vector<int> train = exams_in(dataset.manifest, Split::train);
  // A trial needs a gradient.
  const auto known = std::ranges::find_if(train, [&](int exam) { return has_any_truth(dataset.manifest.exams[exam]); });
  shape.exam = known != train.end() ? *known : train.at(0);
  return shape;
}

OutputsLoss loss_for(const RunPlan& plan, const Task& task) {
  if (!plan.extensions.loss) return std::bind_front(&Task::loss, &task);
  return
      [own = plan.extensions.loss](const Outputs& outputs, const Batch& batch) { return own(outputs.logits, batch); };
}

}  // namespace mri
