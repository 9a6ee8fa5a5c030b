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
      frozen_(std::move(frozen)),
      lines_written_(start.history.size()) {
  make_folder(folder_);
  if (!frozen_.empty() && model_.options.data.folds > 0) {
    constexpr const char* shared = "encoder.safetensors";
    const StoredTensors stored = to_stored(frozen_);
    write_stored(folder_.parent_path() / shared, {stored, {{"format", "pt"}}});
    origin_.metadata.insert(
        {{shared_file_key, std::string("../") + shared}, {shared_hash_key, fmt::format("{:016x}", hash_of(stored))}});
  }
  write_history(folder_, start.history);
  if (!start.kept_weights.empty()) publish(start);
}

void ModelWriter::save(Checkpoint checkpoint) {
  wait();
  saving_ = std::async(std::launch::async, [this, given = std::move(checkpoint)]() mutable {
    // One thread, or a second pool would fight the step's for the cores. libtorch sets its own count on first use.
    at::internal::lazy_init_num_threads();
    omp_set_num_threads(1);
    const Checkpoint saved = std::move(given);
    files_.write(saved);
    publish(saved);
    append(saved.history);
  });
}

void ModelWriter::record(const std::vector<std::string>& history) {
  if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  wait();
  append(history);
}

void ModelWriter::append(const std::vector<std::string>& history) {
  for (; lines_written_ < history.size(); ++lines_written_) append_history(folder_, history[lines_written_]);
}

void ModelWriter::wait() {
  if (saving_.valid()) saving_.get();
}

void ModelWriter::rescue(const NamedTensors& weights, int epoch, const Checkpoint& progress) {
  wait();
  publish_kept(progress);
  append(progress.history);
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
  save_model(folder_ / name, weights, model_, epoch, std::move(metadata));
}

void ModelWriter::publish(const Checkpoint& checkpoint) {
  if (checkpoint.pack == 0)
    write("last.safetensors", weights_in(checkpoint.state), checkpoint.schedule.epochs_done, checkpoint.last_rows);
  publish_kept(checkpoint);
}

void ModelWriter::publish_kept(const Checkpoint& checkpoint) {
  if (checkpoint.kept_weights.empty() ||
      std::exchange(published_epoch_, checkpoint.kept_epoch) == checkpoint.kept_epoch)
    return;
  write("best.safetensors", checkpoint.kept_weights, checkpoint.kept_epoch, checkpoint.kept_rows);
  write_file(folder_ / "predictions.csv", {task_.table(checkpoint.kept_rows, origin_.notes)});
}

}  // namespace mri
