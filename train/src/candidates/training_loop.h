#pragma once

#include "mri/train/fit.h"
#include "train/src/run/model_writer.h"
#include "train/src/step/trainer.h"

namespace mri {

/// One model's training, from its last checkpoint to its last epoch.
class TrainingLoop {
 public:
  /// `dataset` has this fold's splits. It writes nothing yet.
  TrainingLoop(const Dataset& dataset, const ModelPlan& plan, const Hardware& hardware, const Extensions& extensions,
               Start start, const std::filesystem::path& run, std::optional<int> fold, Log& log);

  [[nodiscard]] const Checkpoint& progress() const { return progress_; }
  [[nodiscard]] const Task& task() const { return trainer_.task(); }
  /// As they are now, on the host.
  [[nodiscard]] NamedTensors weights() const { return weights_in(copy_to_host(trainer_.learner().state())); }
  /// Throws Stopped or NotFinite in all processes together, once the files are written.
  ModelResult run(ModelOrigin origin);

 private:
  void run_epoch();
  PassFigures train(const std::string& title, double& first_rate);
  /// With the state as it is now.
  void save();
  void wait_for_files();
  [[noreturn]] void stop();

  ProcessGroup group_;
  std::optional<int> fold_;
  std::filesystem::path folder_;
  Log& log_;
  std::function<bool()> should_stop_;
  CheckpointFiles files_;
  Checkpoint progress_;
  Trainer trainer_;
  Schedule schedule_;
  Stopwatch since_epoch_, since_checkpoint_;
  std::optional<ModelWriter> writer_;  // only in the process that leads; last, since it uses the rest
};

}  // namespace mri
