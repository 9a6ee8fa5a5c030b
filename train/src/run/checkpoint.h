#pragma once

#include "models/internal/files/safetensors.h"
#include "mri/base/log.h"
#include "mri/train/fit.h"
#include "train/src/step/schedule.h"
#include "train/src/targets/pass_figures.h"

namespace mri {

/// All that one model's training needs to go on, and all that its other files are made from.
struct Checkpoint {
  NamedTensors state;  ///< a Learner's
  ScheduleState schedule;
  int pack = 0;        ///< the packs of the next epoch that were consumed
  NamedTensors tally;  ///< of those packs
  int kept_epoch = 0;
  NamedTensors kept_weights;
  ExamRows kept_rows;  ///< of that epoch's validation
  ExamRows last_rows;
  std::vector<std::string> history;              ///< the lines of metrics.jsonl
  std::vector<CandidateResult> candidates = {};  ///< of a model that is fitted whole, and has no epochs
};

/// What to throw once a run has saved a checkpoint there, as it was asked to stop.
Stopped stopped_in(const std::filesystem::path& folder);

/// A folder's latest checkpoint and the one before.
class CheckpointFiles {
 public:
  explicit CheckpointFiles(const std::filesystem::path& folder);

  /// The latest that is whole, with a warning for a damaged one. Nothing if the training must start afresh.
  std::optional<Checkpoint> read(Log& log);
  void write(const Checkpoint& checkpoint);

 private:
  std::filesystem::path latest_, previous_;
  bool latest_is_sound_ = false;
};

}  // namespace mri
