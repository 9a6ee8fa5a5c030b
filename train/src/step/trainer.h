#pragma once

#include "train/src/step/model_plan.h"
#include "train/src/step/pass.h"
#include "train/src/step/replay.h"
#include "train/src/step/schedule.h"

namespace mri {

/// Where a trainer starts, and what it is given besides the plan.
struct Start {
  int epoch = 1;
  int pack = 0;
  const NamedTensors* state = nullptr;  ///< a Learner's; null: the first weights
  at::Tensor features = {};             ///< as LoaderOptions::features, on any device
};

/// A program's own loss, or else the task's.
OutputsLoss loss_for(const Extensions& extensions, const Task& task);

/// A model, its optimiser and its loaders, set up for one data set and device.
class Trainer {
 public:
  /// Says what it will do. `dataset` has one fold's splits; it and `log` must outlive the trainer.
  Trainer(const Dataset& dataset, ModelPlan plan, Hardware hardware, Log& log, Extensions extensions = {},
          const Start& start = {});

  /// Starts the next pass over the training exams.
  Pass begin_training(std::string activity);
  /// Makes one update, from the pass's next packs.
  void step(Pass& pass, const Schedule& schedule, const Lap& lap = {});
  /// With the averaged weights, if there are any.
  PassFigures validate(std::string activity);

  [[nodiscard]] const ModelPlan& plan() const { return plan_; }
  [[nodiscard]] const Task& task() const { return *task_; }
  [[nodiscard]] const Learner& learner() const { return learner_; }
  [[nodiscard]] bool replays_steps() const { return replay_ != nullptr; }

 private:
  void capture_step(const BatchShape& shape, int deepest_exam);
  /// To the memory that is free now. False if even the thinnest would not fit.
  bool shrink_validation_slabs();

  const ModelPlan plan_;
  const Hardware hardware_;
  const Extensions extensions_;
  std::unique_ptr<Task> task_;
  PassSetting setting_;
  std::shared_ptr<Model> model_;
  Learner learner_;
  AllReduce all_reduce_;
  std::unique_ptr<Replay> replay_;
  std::optional<Loader> train_loader_;
  std::optional<Loader> valid_loader_;
  int next_epoch_;
  int first_pack_;
};

}  // namespace mri
