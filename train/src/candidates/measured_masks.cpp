#include "train/src/candidates/measured_masks.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "base/internal/hash.h"
#include "models/internal/files/weights.h"
#include "models/internal/layers/slice_features.h"
#include "mri/train/format.h"
#include "train/internal/run/layout.h"
#include "train/src/candidates/ridge.h"
#include "train/src/run/logs.h"
#include "train/src/step/evaluation.h"
#include "train/src/step/first_model.h"
#include "train/src/targets/masks_task.h"

namespace mri {
namespace {

std::vector<RidgeBlock> blocks_of_masks(const SegmentAndMeasure::Places& places) {
  std::vector<RidgeBlock> blocks;
  for (const int64_t count : {places.volumes, places.sizes.size(0)})
    blocks.insert(blocks.end(), {{places.sizes.slice(0, 0, count)}, {places.steps.slice(1, 0, count).flatten()}});
  for (const at::Tensor& own : places.of_masks) {
    blocks.push_back({own.flatten()});
    if (own.size(0) > 1) blocks.push_back({own});
  }
  return blocks;
}

at::Tensor series_with_masks(const Dataset& dataset, int64_t series) {
  return at::zeros({series}).index_fill_(0, at::tensor(masked_series(dataset)), 1);
}

}  // namespace

std::shared_ptr<SegmentAndMeasure> MeasuredMasks::new_model() const {
  Log quiet;
  auto model = std::dynamic_pointer_cast<SegmentAndMeasure>(first_model(plan_, quiet));
  model->to(run_.hardware.device);
  return model;
}

NamedTensors MeasuredMasks::shared_weights() {
  Log quiet;
  return with_prefix("encoder.", state_of(*encoder_in(*first_model(plan_, quiet))));
}

void MeasuredMasks::encode(const SegmentAndMeasure& model, std::vector<int> exams, Log& log) {
  std::erase_if(exams, [&](int exam) { return exams_.contains(exam); });
  if (exams.empty()) return;
  Evaluation alone = by_this_process(run_.hardware, plan_.options);
  alone.plan = {Batching::padded, 1};
  for_each_batch(run_.dataset, exams, alone, "Computing features", log,
                 [&](const Batch& batch) { exams_[batch.exams.front()] = encode_exam(model, batch, run_.dataset); });
}

std::map<int, size_t> MeasuredMasks::share_out_masks(const Fold& fold) const {
  std::map<std::string, size_t> patients;
  const auto patient_of = [&](int exam) { return fold.dataset.manifest.exams[exam].patient; };
  for (const int exam : fold.train) {
    if (exams_.at(exam).has_masks()) patients.try_emplace(patient_of(exam), patients.size() % plan_.model.decoders);
  }
  if (patients.size() < 2)
    throw Error("--with-masks on a frozen encoder needs masks of two training patients or more, in every fold.");
  // The others get one too. Or where only the sick have masks, the head could learn to tell one decoder from all.
  std::map<int, size_t> parts;
  for (const int exam : fold.train)
    parts[exam] = patients.try_emplace(patient_of(exam), patients.size() % plan_.model.decoders).first->second;
  return parts;
}

void MeasuredMasks::learn_masks(SegmentAndMeasure& model, const std::map<int, size_t>& parts, const Fold& fold) const {
  const LearningOptions& learning = plan_.options.learning;
  const int64_t steps = learning.epochs * decoder_steps_an_epoch;
  const std::string activity = fold.number ? fmt::format("Fold {}: learning masks", *fold.number) : "Learning masks";
  const auto& should_stop = run_.extensions.should_stop;
  std::vector<DecoderJob> jobs;
  for (size_t decoder = 0; decoder < model.decoders.size(); ++decoder) {
    jobs.push_back({*model.decoders[decoder], {}, hash_of(fmt::format("{} {}", learning.seed, decoder))});
    for (const auto& [exam, part] : parts) {
      if (part != decoder && exams_.at(exam).has_masks()) jobs.back().exams.push_back(&exams_.at(exam));
    }
  }
  train_decoders(jobs, steps, [&](int64_t done) {
    fold.log.progress(activity, done, steps * plan_.model.decoders, "steps");
    // A group stops together, once the fold is saved.
    if (run_.hardware.group.size == 1 && should_stop && should_stop())
      throw Stopped("Stopped. The same command with --resume goes on from the start of this fold.");
  });
}

at::Tensor MeasuredMasks::features_of(const SegmentAndMeasure& model, const std::vector<int>& exams,
                                      const std::map<int, size_t>& parts) const {
  const at::Device device = run_.hardware.device;
  std::vector<at::Tensor> all;
  for (const int exam : exams) {
    const EncodedExam& own = exams_.at(exam);
    const SegmentAndMeasure::Encoded encoded{on_device(own.encoded.maps, device), own.encoded.layout.to(device)};
    Batch batch;
    for (at::Tensor Batch::* field : {&Batch::owners, &Batch::depths, &Batch::slice_mm, &Batch::pixel_mm2})
      batch.*field = (own.batch.*field).to(device);
    const at::Tensor logits = parts.contains(exam) ? model.decoders[parts.at(exam)]->forward(encoded.maps, batch.owners)
                                                   : model.mask_logits(encoded.maps, batch.owners);
    all.push_back(model.stack_features(encoded, logits, batch, plan_.options.prepare.size).cpu());
  }
  return at::cat(all);
}

Fitted MeasuredMasks::fit(const Fold& fold) {
  const at::NoGradGuard no_grad;
  const Stopwatch stopwatch;
  const std::shared_ptr<SegmentAndMeasure> model = new_model();
  StoppableLog stoppable(fold.log, run_.hardware.group.size == 1 ? run_.extensions.should_stop : nullptr);
  encode(*model, exams_in_use(run_.dataset.manifest), stoppable);
  const std::map<int, size_t> parts = share_out_masks(fold);
  learn_masks(*model, parts, fold);
  const at::Tensor train = features_of(*model, fold.train, parts);
  const at::Tensor valid = features_of(*model, exams_in(fold.dataset.manifest, Split::valid), {});

  model->to(at::kCPU);
  model->set_scaling(train, series_with_masks(fold.dataset, plan_.model.series));
  const SegmentAndMeasure::Places places = model->places();
  std::vector<RidgeBlock> blocks = blocks_of(places.layout, layout_ranges(*model->encoder, plan_.model.pools_centre));
  std::ranges::copy(blocks_of_masks(places), std::back_inserter(blocks));
  CovariateModel layer(fold.dataset, plan_.options, plan_.model);
  const FittedHead head = fit_head(model->design_of(train), blocks, fold, layer);
  model->head->weight.copy_(head.weight);
  model->head->bias.copy_(head.bias);

  Fitted fitted{layer.weights()};
  for (const auto& [name, tensor] : state_of(*model)) {
    if (!name.starts_with("encoder.")) fitted.weights.try_emplace(name, tensor.detach());
  }
  fitted.outputs = layer.rows(Split::valid, (*model->head)(model->design_of(valid)));
  fitted.candidates = {{masks_name, stopwatch.elapsed(), layer.metric_of(head.held_out)}};
  return fitted;
}

MeasuredMasks::Seconds MeasuredMasks::time(const Dataset& part) {
  constexpr int64_t steps_to_warm = 2, steps = 24;
  constexpr size_t enough_exams = 4;
  const at::NoGradGuard no_grad;
  const std::shared_ptr<SegmentAndMeasure> model = new_model();
  std::vector<int> few = exams_in(part.manifest, Split::train);
  std::erase_if(few, [&](int exam) {
    return std::ranges::all_of(part.stack_masks[exam], [](const StackMask& own) { return own.stack.depth == 0; });
  });
  if (few.empty()) throw Error("A fold has no training exam with a mask.");
  few.resize(std::min(few.size(), enough_exams));
  Log quiet;
  encode(*model, {few.front()}, quiet);
  exams_.clear();
  Stopwatch stopwatch;
  encode(*model, few, quiet);
  const double encoding = stopwatch.lap();
  std::vector<const EncodedExam*> exams;
  double slices = 0;
  for (const int exam : few) slices += static_cast<double>(exams.emplace_back(&exams_.at(exam))->classes.size(0));
  std::vector<DecoderJob> jobs;
  jobs.reserve(model->decoders.size());
  for (const std::shared_ptr<MaskDecoder>& decoder : model->decoders) jobs.push_back({*decoder, exams, 0});
  // The second of these takes as long to start as the third.
  double shorter = 0;
  for (const int64_t count : {steps_to_warm, steps_to_warm, steps_to_warm + steps}) {
    shorter = stopwatch.lap();
    train_decoders(jobs, count, [](int64_t) {});
  }
  const double training = std::max(stopwatch.lap() - shorter, 0.01);
  std::ignore = features_of(*model, few, {});
  return {training / steps, encoding / slices, stopwatch.lap() / slices};
}

}  // namespace mri
