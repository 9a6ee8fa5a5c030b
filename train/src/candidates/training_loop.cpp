#include "train/src/candidates/training_loop.h"

#include <fmt/format.h>

#include "train/internal/run/layout.h"
#include "train/src/run/fairness.h"
#include "train/src/run/history.h"
#include "train/src/step/notes.h"

namespace mri {
namespace {

Start from_checkpoint(Start start, const Checkpoint& checkpoint) {
  start.epoch = checkpoint.schedule.epochs_done + 1;
  start.pack = checkpoint.pack;
  start.state = checkpoint.state.empty() ? nullptr : &checkpoint.state;
  return start;
}

// In rising order, so that the most urgent of any process wins.
enum Signal { go_on, save_now, stop_now };

}  // namespace

TrainingLoop::TrainingLoop(const Dataset& dataset, const ModelPlan& plan, const Hardware& hardware,
                           const Extensions& extensions, Start start, const std::filesystem::path& run,
                           std::optional<int> fold, Log& log)
    : group_(hardware.group),
      fold_(fold),
      folder_(model_folder(run, fold)),
      log_(log),
      should_stop_(extensions.should_stop ? extensions.should_stop : [] { return false; }),
      files_(folder_),
      progress_(files_.read(log).value_or(Checkpoint{})),
      trainer_(dataset, plan, hardware, log, extensions, from_checkpoint(std::move(start), progress_)),
      schedule_(learning_for(dataset, plan.options.learning), progress_.schedule) {}

ModelResult TrainingLoop::run(ModelOrigin origin) {
  if (group_.leads())
    writer_.emplace(folder_, files_, trainer_.task(), ModelMetadata{trainer_.plan().options, trainer_.plan().model},
                    std::move(origin), progress_, copy_to_host(trainer_.learner().frozen));
  if (!progress_.state.empty() && !schedule_.finished())
    log_.note(
        fmt::format("Resuming in epoch {}, after {} of its packs", progress_.schedule.epochs_done + 1, progress_.pack));
  progress_.state.clear();
  since_epoch_.lap();
  while (!schedule_.finished()) run_epoch();
  wait_for_files();
  const LearningOptions& learning = trainer_.plan().options.learning;
  if (progress_.schedule.epochs_done < learning.epochs)
    log_.note(fmt::format("Stopped early: {} epochs brought no better one (--patience).", learning.patience));
  return {fold_.value_or(0), progress_.schedule.epochs_done, progress_.kept_epoch};
}

void TrainingLoop::run_epoch() {
  EpochFigures figures;
  figures.epoch = progress_.schedule.epochs_done + 1;
  const std::string title = fmt::format("{} {}/{}", fold_ ? fmt::format("Fold {}, epoch", *fold_) : "Epoch",
                                        figures.epoch, trainer_.plan().options.learning.epochs);
  // What an interrupted epoch had taken already.
  const double earlier_seconds = progress_.pack > 0 ? Pass::seconds_in(progress_.tally) : 0;
  try {
    figures.train = train(title, figures.rate);
  } catch (const NotFinite&) {
    if (writer_) writer_->rescue(weights_in(trainer_.learner().state()), figures.epoch, progress_);
    wait_for_files();
    throw;
  }
  figures.valid = trainer_.validate(title + ", validating");
  const bool kept = schedule_.end_epoch(figures.valid.loss, trainer_.task().to_maximise(figures.valid.scores));

  progress_.schedule = schedule_.state();
  progress_.pack = 0;
  progress_.tally.clear();
  progress_.last_rows = figures.valid.rows;
  if (kept) {
    progress_.kept_epoch = figures.epoch;
    if (writer_) progress_.kept_weights = copy_to_host(weights_in(trainer_.learner().state()));
    progress_.kept_rows = figures.valid.rows;
  }
  figures.seconds = earlier_seconds + since_epoch_.lap();
  const ScoreNames names = trainer_.task().names();
  progress_.history.push_back(metrics_line(figures, fold_.value_or(0), names));
  const bool due = figures.epoch == 1 || schedule_.finished() ||
                   since_checkpoint_.elapsed() >= trainer_.plan().seconds_between_saves;
  if (due) save();
  if (!due && writer_) writer_->record(progress_.history);
  log_.note(epoch_line(figures, title, names));
  // The first epoch warms up.
  if (figures.epoch == std::min(2, trainer_.plan().options.learning.epochs)) log_.note(speed_note(figures));
  if (group_.max(should_stop_() ? stop_now : go_on) == go_on) return;
  if (!due) save();
  stop();
}

PassFigures TrainingLoop::train(const std::string& title, double& first_rate) {
  const FitOptions& options = trainer_.plan().options;
  const int packs = *options.learning.accumulate;
  Pass pass = trainer_.begin_training(title);
  if (progress_.pack > 0) pass.resume(progress_.tally);
  first_rate = *options.learning.lr * schedule_.rate(0, pass.share_of(packs));
  while (true) {
    trainer_.step(pass, schedule_);
    if (pass.done()) return pass.finish(packs);
    const bool due = since_checkpoint_.elapsed() >= 60 * options.checkpoint_minutes;
    const int64_t signal = group_.max(should_stop_() ? stop_now : due ? save_now : go_on);
    if (signal == go_on) continue;
    progress_.tally = pass.tally(packs);
    progress_.pack = pass.packs_done();
    save();
    if (signal == stop_now) stop();
  }
}

void TrainingLoop::save() {
  if (writer_) {
    writer_->wait();
    progress_.state = copy_to_host(trainer_.learner().state());
    writer_->save(progress_);
  }
  progress_.state.clear();
  since_checkpoint_.lap();
}

void TrainingLoop::wait_for_files() {
  if (writer_) writer_->wait();
  // A process that left sooner could have the writing one killed.
  std::ignore = group_.max(0);
}

void TrainingLoop::stop() {
  wait_for_files();
  throw stopped_in(folder_);
}

}  // namespace mri
