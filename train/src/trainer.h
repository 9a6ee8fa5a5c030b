#pragma once

#include "mri/train/options.h"
#include "train/src/pass.h"
#include "train/src/schedule.h"
#include "train/src/step/replay.h"

namespace mri {

/// A model, its optimiser and its loaders, set up for one data set and device.
class Trainer {
 public:
  /// Says what it will do. `options` must have resolved defaults; `dataset` and `log` must outlive the trainer.
  Trainer(const Dataset& dataset, FitOptions options, const Hardware& hardware, Log& log);

  /// Starts a pass over the training exams.
  Pass begin_training(std::string activity);
  /// Trains on the pass's next batch, with an update when one is due. False once the pass has ended.
  bool step(Pass& pass, const Schedule& schedule, const Lap& lap = {});
  PassFigures validate(std::string activity);

  /// With the choices that were made from the data and the hardware.
  [[nodiscard]] const FitOptions& options() const { return options_; }
  [[nodiscard]] Classifier& model() const { return *model_; }
  [[nodiscard]] bool replays_steps() const { return replay_ != nullptr; }

 private:
  const Dataset& dataset_;
  FitOptions options_;
  Hardware hardware_;
  Log& log_;
  std::shared_ptr<Classifier> model_;
  Learner learner_;
  std::unique_ptr<Replay> replay_;
  std::optional<Loader> train_loader_;
  std::optional<Loader> valid_loader_;
  int packs_since_update_ = 0;
};

}  // namespace mri
