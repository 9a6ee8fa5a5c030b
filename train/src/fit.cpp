#include "train/src/fit.h"

#include <fmt/format.h>

#include <cmath>

#include "train/src/options.h"
#include "train/src/run/model_file.h"
#include "train/src/run/predictions.h"
#include "train/src/run/run_folder.h"
#include "train/src/summary.h"
#include "train/src/trainer.h"

namespace mri {
namespace {

EpochFigures run_epoch(Trainer& trainer, const Schedule& schedule) {
  EpochFigures figures;
  figures.epoch = schedule.epochs_done() + 1;
  figures.rate = schedule.rate(0);
  const std::string title = fmt::format("Epoch {}/{}", figures.epoch, trainer.options().learning.epochs);
  Pass pass = trainer.begin_training(title);
  while (trainer.step(pass, schedule)) {
  }
  figures.train = pass.finish();
  figures.valid = trainer.validate(title + ", validating");
  if (!std::isfinite(figures.train.loss) || !std::isfinite(figures.valid.loss)) {
    throw Error(fmt::format(
        "The loss stopped being finite in epoch {}, which was not saved. Lower --lr, or use --precision fp32.",
        figures.epoch));
  }
  return figures;
}

}  // namespace

std::pair<Dataset, Hardware> prepare_fit(const std::filesystem::path& data, FitOptions& options, Log& log) {
  resolve_defaults(options);
  // Before the data, which can take minutes to read.
  if (!options.weights.empty() && !std::filesystem::is_regular_file(options.weights)) {
    throw Error(fmt::format("--weights {} is not a file. Give a safetensors file, or none.", options.weights.string()));
  }
  const Hardware hardware = choose_hardware(options.runtime, log);
  DatasetRequest request;
  request.data = options.data;
  request.prepare = options.prepare;
  request.cache = options.runtime.cache;
  request.threads = *options.runtime.threads;
  Dataset dataset = open_dataset(data, request, log);
  introduce_data(dataset, options, log);
  return {std::move(dataset), hardware};
}

FitResult train_run(const Dataset& dataset, const FitOptions& options, const Hardware& hardware,
                    const std::filesystem::path& data, const std::filesystem::path& out, Log& log) {
  Trainer trainer(dataset, options, hardware, log);
  RunFolder folder(out, data, trainer.options(), dataset);
  Schedule schedule(options.learning);
  FitResult result;
  result.labels = dataset.manifest.labels;
  Stopwatch stopwatch;
  while (!schedule.finished()) {
    EpochFigures figures = run_epoch(trainer, schedule);
    const bool best = schedule.end_epoch(figures.valid.loss, figures.valid.auc);
    if (best) result.valid_auc = figures.valid.auc;
    folder.save(snapshot_model(trainer.model(), trainer.options(), figures.epoch),
                best ? std::optional(predictions_of(dataset.manifest, figures.valid)) : std::nullopt);
    if (schedule.finished()) folder.wait();
    figures.seconds = stopwatch.lap();
    folder.add_metrics(figures);
    log.note(epoch_line(figures, options.learning.epochs, result.labels));
  }
  result.epochs_run = schedule.epochs_done();
  result.best_epoch = schedule.best_epoch();
  if (result.epochs_run < options.learning.epochs) {
    log.note(fmt::format("Stopped early: {} epochs brought no better one (--patience).", options.learning.patience));
  }
  result.files = folder.files();
  return result;
}

FitResult fit(const std::filesystem::path& data, const std::filesystem::path& out, FitOptions options, Log& log) {
  RunFolder::check_unused(out);
  return with_plain_errors([&] {
    const auto [dataset, hardware] = prepare_fit(data, options, log);
    return train_run(dataset, options, hardware, data, out, log);
  });
}

}  // namespace mri
