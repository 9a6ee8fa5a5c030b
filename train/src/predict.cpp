#include "mri/train/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "train/src/options.h"
#include "train/src/pass.h"
#include "train/src/run/model_file.h"
#include "train/src/run/predictions.h"
#include "train/src/run/run_folder.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

Predictions predict_with(const SavedModel& saved, const fs::path& data, PredictOptions options, Log& log) {
  const Hardware hardware = choose_hardware(options.runtime, log);
  DatasetRequest request;
  request.data = options.data;
  inherit_layout(request.data, saved.data);
  request.data.labels = saved.data.labels;
  request.data.series = saved.data.series;
  request.prepare = saved.prepare;
  request.purpose = Purpose::predict;
  if (options.split) request.splits = {*options.split};
  request.cache = options.runtime.cache;
  request.threads = *options.runtime.threads;
  const Dataset dataset = open_dataset(data, request, log);
  if (dataset.stacks.empty())
    throw Error(fmt::format("{} has no exams{}.", data.string(), options.split ? " in that split" : ""));

  std::vector<int> exams(dataset.stacks.size());
  std::iota(exams.begin(), exams.end(), 0);
  // Each stack is used once, so copying them all ahead would gain nothing.
  if (options.runtime.storage == Storage::automatic) options.runtime.storage = Storage::streamed;
  Loader loader(dataset, exams, loader_options(hardware, options.runtime, options.plan, dataset, exams), log);
  saved.model->to(hardware.device);
  Predictions predictions = predictions_of(
      dataset.manifest, evaluate(*saved.model, nullptr, Pass(loader, dataset, hardware.device, "Predicting", log)));

  for (size_t row = 0; row < predictions.exams.size(); ++row) {
    if (!std::ranges::all_of(predictions.logits[row], [](float logit) { return std::isfinite(logit); })) {
      throw Error(fmt::format("The logit of exam {} is not finite. Try --precision fp32.", predictions.exams[row].id));
    }
  }
  return predictions;
}

}  // namespace

Predictions predict(const fs::path& run, const fs::path& data, PredictOptions options, Log& log) {
  const fs::path file = fs::is_regular_file(run) ? run : run / "best.safetensors";
  if (!fs::exists(file))
    throw Error(fmt::format("{} is not a run with a finished epoch: it has no best.safetensors.", run.string()));
  if (const auto layout = layout_used_for(file.parent_path(), data)) inherit_layout(options.data, *layout);
  return with_plain_errors([&] { return predict_with(load_model(file), data, std::move(options), log); });
}

}  // namespace mri
