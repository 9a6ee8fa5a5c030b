#pragma once

#include "batching/internal/batch_fields.h"
#include "models/internal/networks/description.h"
#include "mri/train/extensions.h"
#include "train/src/step/learner.h"
#include "train/src/tasks/task.h"

namespace mri {

/// All that a run decides, from what the user gave, the data and the hardware. It is made once and never changed.
struct RunPlan {
  FitOptions options;  ///< with no default left open, as config.toml records them
  ModelDescription model;
  Hardware hardware;
  Extensions extensions;
  bool on_features = false;  ///< a frozen encoder sees the same slices in every epoch, so it runs just once
  bool resident = false;     ///< as LoaderOptions::resident
  bool graph = false;        ///< full packs are to be replayed
  int64_t slices_at_once = std::numeric_limits<int64_t>::max();  ///< as Model's

  [[nodiscard]] BuildOptions build() const { return build_options(options.model, options.learning.seed); }
};

/// `options` are with_defaults(), and `hardware` was chosen for them. A run that resumes passes its `stored` model.
/// Throws if any fold's step would not fit in memory.
RunPlan plan_run(const Dataset& dataset, FitOptions options, const Hardware& hardware, Log& log,
                 const Extensions& extensions = {}, const std::optional<ModelDescription>& stored = {});

/// One for each model of a run: its fold, or nothing for a run without folds.
std::vector<std::optional<int>> folds_to_train(const Manifest& manifest);
/// As the model of one fold sees it.
Dataset with_fold_held_out(Dataset dataset, std::optional<int> fold);

/// Of a trial batch for the training exams of `dataset`, with one slot and no slices yet.
BatchShape trial_shape(const Dataset& dataset, const FitOptions& options);
/// The plan's own loss, or else the task's.
OutputsLoss loss_for(const RunPlan& plan, const Task& task);

}  // namespace mri
