#include "train/src/inference.h"

#include <fmt/format.h>

#include <numeric>

#include "train/src/options.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/layout.h"

namespace mri {

namespace fs = std::filesystem;

Evaluation one_by_one(at::Device device, const FitOptions& options) {
  return {{device}, {}, {Batching::padded, 1}, options.model.adjacent};
}

void for_each_batch(const Dataset& dataset, const std::vector<int>& exams, Evaluation evaluation,
                    std::string_view activity, Log& log, const std::function<void(const Batch&)>& visit) {
  // Each stack is used once, so copying them all ahead would gain nothing.
  if (evaluation.runtime.storage == Storage::automatic) evaluation.runtime.storage = Storage::streamed;
  LoaderOptions options = loader_options(evaluation.hardware, evaluation.runtime, evaluation.plan, dataset, exams);
  options.adjacent = evaluation.adjacent;
  options.fixed_shape = false;
  autotune(false);
  Loader loader(dataset, exams, options, log);
  int64_t done = 0;
  log.progress(activity, done, std::ssize(exams), "exams");
  while (const std::optional<Batch> batch = loader.next()) {
    visit(without_blanks(*batch));
    log.progress(activity, done += std::ssize(batch->exams), std::ssize(exams), "exams");
  }
}

Inference::Inference(const fs::path& run, const fs::path& data, PredictOptions options, Log& log) {
  for (const fs::path& file : weight_files(run)) models.push_back(load_model(file, options.custom_encoder));
  if (options.custom_encoder && options.runtime.precision == Precision::automatic)
    options.runtime.precision = Precision::fp32;
  const Hardware hardware = choose_hardware(options.runtime, log);
  evaluation = {hardware, options.runtime, options.plan, trained().model.adjacent};
  for (const SavedModel& saved : models) saved.model->to(hardware.device);

  const std::optional<fs::path> folder = run_around(run);
  std::error_code missing;
  if (folder && fs::equivalent(read_record(*folder)->data, data, missing))
    inherit_layout(options.data, read_options(*folder / "config.toml").data);
  const DataOptions& learned = trained().data;
  inherit_layout(options.data, learned);
  DatasetRequest request{options.data, trained().prepare,     Purpose::predict,
                         {},           options.runtime.cache, *options.runtime.threads};
  request.data.labels = learned.labels;
  request.data.series = learned.series;
  request.data.classes = learned.classes;
  request.data.segment = learned.segment;
  if (options.split) request.splits = {*options.split};
  dataset = open_dataset(data, request, log);
  if (dataset.stacks.empty())
    throw Error(fmt::format("{} has no exams{}.", data.string(), options.split ? " in that split" : ""));
  exams.resize(dataset.stacks.size());
  std::iota(exams.begin(), exams.end(), 0);

  if (folder && fs::exists(*folder / "splits.csv")) {
    caveats = caveats_of_reuse(*folder / "splits.csv", dataset);
  } else if (options.split != Split::test) {
    caveats = {
        "Without the run's folder there is no telling which exams it trained on. Figures from those are too good."};
  }
}

}  // namespace mri
