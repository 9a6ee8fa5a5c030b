#include "train/src/run/model_writer.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include "base/internal/files.h"
#include "models/internal/files/weights.h"
#include "train/src/run/history.h"
#include "train/src/run/model_file.h"
#include "train/src/step/learner.h"

namespace mri {

ModelWriter::ModelWriter(std::filesystem::path folder, CheckpointFiles& files, const Task& task, ModelMetadata model,
                         ModelOrigin origin, const Checkpoint& start, NamedTensors frozen)
    : folder_(std::move(folder)),
      files_(files),
      task_(task),
      model_(std::move(model)),
      origin_(std::move(origin)),
      frozen_(std::move(frozen)) {
  make_folder(folder_);
  if (!frozen_.empty() && model_.options.data.folds > 0) {
    constexpr const char* shared = "encoder.safetensors";
    write_safetensors(folder_.parent_path() / shared, {frozen_, {{"format", "pt"}}});
    origin_.metadata.insert(
        {{shared_file_key, std::string("../") + shared}, {shared_hash_key, fmt::format("{:016x}", hash_of(frozen_))}});
  }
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
  if (std::ranges::all_of(weights, is_finite)) write("last.safetensors", weights, epoch, {});
}

void ModelWriter::write(const char* name, NamedTensors weights, int epoch, const ExamRows& validation) const {
  std::map<std::string, std::string> metadata = task_.metadata(validation);
  metadata.insert(origin_.metadata.begin(), origin_.metadata.end());
  for (const auto& [key, tensor] : frozen_) {
    weights.erase(key);
    if (!metadata.contains(shared_file_key)) weights[key] = tensor;
  }
  save_model(folder_ / name, std::move(weights), model_, epoch, std::move(metadata));
}

void ModelWriter::publish(const Checkpoint& checkpoint, bool with_kept) const {
  if (checkpoint.pack == 0)
    write("last.safetensors", weights_in(checkpoint.state), checkpoint.schedule.epochs_done, checkpoint.last_rows);
  if (!with_kept) return;
  write("best.safetensors", checkpoint.kept_weights, checkpoint.kept_epoch, checkpoint.kept_rows);
  write_file(folder_ / "predictions.csv", {task_.table(checkpoint.kept_rows, origin_.notes)});
}

}  // namespace mri
