#pragma once

#include <future>

#include "train/internal/run/model_metadata.h"
#include "train/src/run/checkpoint.h"
#include "train/src/run/origin.h"
#include "train/src/targets/task.h"

namespace mri {

/// Writes one model's files on another thread, while training goes on. The checkpoint comes first and the rest is made
/// from it, so that a resumed run can mend whatever a kill left undone.
class ModelWriter {
 public:
  /// Brings the folder in line with `start`. `files` and `task` must outlive the writer. `frozen` are the weights that
  /// no checkpoint holds, on the host. Folds share one file of them.
  ModelWriter(std::filesystem::path folder, CheckpointFiles& files, const Task& task, ModelMetadata model,
              ModelOrigin origin, const Checkpoint& start, NamedTensors frozen);

  /// Its tensors must be on the host, and stay as they are. Rethrows an earlier save's failure.
  void save(Checkpoint checkpoint);
  /// Adds an epoch that gets no checkpoint to the metrics. During a save, it is left for the next call.
  void record(const std::vector<std::string>& history);
  /// Waits until all is saved, or throws why not.
  void wait();
  /// Saves, as the last weights, those from before a fault, and the kept ones of `progress`.
  void rescue(const NamedTensors& weights, int epoch, const Checkpoint& progress);

 private:
  void write(const char* name, NamedTensors weights, int epoch, const ExamRows& validation) const;
  void publish(const Checkpoint& checkpoint);
  void publish_kept(const Checkpoint& checkpoint);
  void append(const std::vector<std::string>& history);

  std::filesystem::path folder_;
  CheckpointFiles& files_;
  const Task& task_;
  ModelMetadata model_;
  ModelOrigin origin_;
  NamedTensors frozen_;
  std::optional<int> published_epoch_;
  size_t lines_written_;
  std::future<void> saving_;  // last, since its thread uses the rest
};

}  // namespace mri
