#include "train/src/run/model_writer.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include "base/internal/files.h"
#include "train/src/run/history.h"
#include "train/src/run/model_file.h"
#include "train/src/step/learner.h"

namespace mri {

ModelWriter::ModelWriter(std::filesystem::path folder, CheckpointFiles& files, const Task& task, ModelMetadata model,
                         ModelOrigin origin, const Checkpoint& start)
    : folder_(std::move(folder)), files_(files), task_(task), model_(std::move(model)), origin_(std::move(origin)) {
  make_folder(folder_);
  write_history(folder_, start.history);
  if (start.kept_epoch > 0) publish(start, true);
}

void ModelWriter::save(Checkpoint checkpoint) {
  wait();
  saving_ = std::async(std::launch::async, [this, given = std::move(checkpoint)]() mutable {
    // One thread, or a second pool would fight the step's for the cores. libtorch sets its own count on first use.
    at::internal::lazy_init_num_threads();
    omp_set_num_threads(1);
    const Checkpoint saved = std::move(given);
    files_.write(saved);
    if (saved.pack > 0) return;
    publish(saved, saved.kept_epoch == saved.schedule.epochs_done);
    append_history(folder_, saved.history.back());
  });
}

void ModelWriter::wait() {
  if (saving_.valid()) saving_.get();
}

void ModelWriter::rescue(const NamedTensors& weights, int epoch) {
  wait();
  const auto is_finite = [](const auto& named) { return named.second.isfinite().all().template item<bool>(); };
  if (std::ranges::all_of(weights, is_finite))
    save_model(folder_ / "last.safetensors", weights, model_, epoch, metadata_for({}));
}

std::map<std::string, std::string> ModelWriter::metadata_for(const ExamRows& validation) const {
  std::map<std::string, std::string> metadata = task_.metadata(validation);
  metadata.insert(origin_.metadata.begin(), origin_.metadata.end());
  return metadata;
}

void ModelWriter::publish(const Checkpoint& checkpoint, bool with_kept) const {
  if (checkpoint.pack == 0)
    save_model(folder_ / "last.safetensors", weights_in(checkpoint.state), model_, checkpoint.schedule.epochs_done,
               metadata_for(checkpoint.last_rows));
  if (!with_kept) return;
  save_model(folder_ / "best.safetensors", checkpoint.kept_weights, model_, checkpoint.kept_epoch,
             metadata_for(checkpoint.kept_rows));
  write_file(folder_ / "predictions.csv", {task_.table(checkpoint.kept_rows, origin_.notes)});
}

}  // namespace mri
