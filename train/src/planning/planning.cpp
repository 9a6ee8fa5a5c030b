#include "train/src/planning/planning.h"

#include <fmt/format.h>

#include "mri/base/config.h"
#include "mri/models/pretrained.h"
#include "mri/train/config.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/model_metadata.h"
#include "train/src/planning/trials.h"
#include "train/src/run/logs.h"
#include "train/src/step/earlier_unet.h"
#include "train/src/step/first_model.h"
#include "train/src/targets/introduction.h"
#include "train/src/targets/mask_rules.h"

namespace mri {
namespace {

// A run folder stands for its weight file, and brings its encoder unless one is named.
void take_weights_of_run(FitOptions& options) {
  const std::vector<std::filesystem::path> files = weight_files(options.weights);
  if (files.size() > 1) {
    throw Error(fmt::format("--weights {} has a model for each fold. Name one, such as {}.", options.weights,
                            files.front().parent_path().string()));
  }
  options.weights = files.front();
  const std::string earlier = read_model_header(files.front()).options.model.encoder;
  if (earlier == "unet")
    throw Error(fmt::format("--weights {} is the small U-Net, which no run can start from.", options.weights));
  if (encoder_of(options.model) == "auto") options.model.encoder = earlier;
}

// An earlier U-Net brings its levels.
void take_levels_of_weights(FitOptions& options) {
  const std::optional<FitOptions> earlier = earlier_unet_in(options.weights);
  ModelOptions& model = options.model;
  if (earlier && model.encoder == "auto") model.encoder = earlier->model.encoder;
  const bool is_whole = earlier && earlier->model.encoder == "resunet";
  if (is_whole && encoder_of(model) != "resunet")
    throw Error(fmt::format("--weights {} is a U-Net, which has no encoder to start from.", options.weights));
  if (!is_whole && model.encoder == "resunet" && std::filesystem::is_regular_file(options.weights))
    throw Error(
        fmt::format("--weights {} is not of --encoder resunet. Name the encoder that it is for.", options.weights));
  if (!earlier || !(is_whole || options.data.has_masks()) || options.model.freeze_encoder) return;
  if (model.widths.empty()) model.widths = earlier->model.widths;
  if (model.unet_norm == UNetNorm::automatic) model.unet_norm = earlier->model.unet_norm;
}

}  // namespace

Hardware set_up(FitOptions& options, const ProcessGroup& group, Log& log) {
  if (std::string& weights = options.weights; std::ranges::count(weights_keywords, weights) == 0) {
    if (std::filesystem::is_directory(weights) && run_around(weights)) take_weights_of_run(options);
    if (names_a_file(weights) || !is_hub_name(weights)) weights = std::filesystem::absolute(weights).lexically_normal();
    take_levels_of_weights(options);
  }
  // Its layers would need casts of their own.
  if (options.model.custom_encoder && options.runtime.precision == Precision::automatic)
    options.runtime.precision = Precision::fp32;
  return choose_hardware(options.runtime, log, group);
}

Planning::Planning(const FitOptions& options, const std::optional<ModelDescription>& stored,
                   const Extensions& extensions, const Hardware& hardware, DataSource& source, Log& log)
    : asked_{options, stored, extensions.loss != nullptr, extensions.augmentation != nullptr},
      extensions_(extensions),
      hardware_(hardware),
      source_(source),
      log_(log),
      facts_{measure_machine(hardware)} {}

Planned Planning::next() {
  Planned planned = plan(asked_, facts_);
  for (const PlanNote& note : planned.notes) {
    if (told_.insert(note).second) note.is_warning ? log_.warn(note.text) : log_.note(note.text);
  }
  return planned;
}

Dataset& Planning::open_data() {
  while (facts_.dataset == nullptr) answer(next().question.value());
  if (!asked_.stored) check_mask_options(dataset_, opened_with_, log_);
  introduce_data(dataset_, opened_with_, log_);
  return dataset_;
}

RunPlan Planning::finish(const std::function<void(const FitOptions&)>& fit_first_result) {
  Planned planned = next();
  for (; planned.question; planned = next()) {
    if (planned.question->about == Question::About::first_result && fit_first_result)
      fit_first_result(planned.question->subject.options);
    answer(*planned.question);
  }
  return planned.plan;
}

std::string Planning::fetch_weights(const Question& question) {
  const std::string& name = question.key;
  std::string failure;
  try {
    if (!is_hub_name(name)) {
      first_weights(question.subject.options, log_);
    } else if (!downloads_fail_ || is_in_hub_cache(name)) {
      fetch_from_hub(name, log_, question.remedy);
    } else {
      failure = fmt::format("The weights {} are not in the cache of Hugging Face, and its downloads fail.", name);
    }
  } catch (const Stopped&) {
    throw;
  } catch (const Error& error) {
    failure = error.what();
    downloads_fail_ = true;
  }
  if (hardware_.group.max(failure.empty() ? 0 : 1) == 1 && failure.empty())
    failure = fmt::format("Another process cannot get the weights {}.", name);
  return failure;
}

void Planning::answer(const Question& question) {
  const FitOptions& options = question.subject.options;
  const std::vector<CandidatePlan>& candidates = question.subject.candidates;
  DatasetRequest request = request_for(options);
  ProgressLog quiet(log_);
  switch (question.about) {
    case Question::About::weights:
      facts_.weights[question.key] = fetch_weights(question);
      break;
    case Question::About::table:
      facts_.table = source_.outline(request);
      break;
    case Question::About::organ:
      facts_.organ = source_.organ(request, log_);
      break;
    case Question::About::scans:
      request.prepare = probe_of(options.prepare);
      probe_ = source_.open(request, quiet);
      introduce_data(probe_, options, quiet);
      facts_.scans[options.prepare.slice_plane] = fingerprint_of(probe_);
      break;
    case Question::About::cost:
      facts_.costs[question.key] = measure_cost(probe_, options, hardware_);
      break;
    case Question::About::dataset:
      opened_with_ = options;
      dataset_ = source_.open(request, log_);
      facts_.dataset = &dataset_;
      break;
    case Question::About::model:
      facts_.models[question.key] =
          measure_model(dataset_, candidates.front(), question.slices, hardware_, extensions_);
      break;
    case Question::About::first_result:
      facts_.has_first_result = true;
      break;
    case Question::About::epoch:
      facts_.epoch = time_an_epoch(dataset_, question.subject, hardware_, extensions_, log_);
      facts_.epoch->spent = slowest(stopwatch_.elapsed(), hardware_.group);
      break;
    case Question::About::evaluation:
      facts_.slices_at_once = measure_evaluation(dataset_, candidates.front(), hardware_);
      break;
  }
  if (hardware_.device.is_cuda()) cuda::release_cached_memory();
}

}  // namespace mri
