#include "train/src/run/checkpoint.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "train/src/run/candidate_json.h"
#include "train/src/run/migrations.h"
#include "train/src/step/learner.h"

namespace mri {

namespace fs = std::filesystem;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScheduleState, epochs_done, best_epoch, best_merit, lowest_loss, epochs_on_plateau,
                                   plateaus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Checkpoint, schedule, pack, kept_epoch, kept_rows, last_rows, history,
                                                candidates)

namespace {

bool keeps_current_weights(const Checkpoint& checkpoint) {
  return checkpoint.pack == 0 && checkpoint.kept_epoch == checkpoint.schedule.epochs_done;
}

std::optional<Checkpoint> read_if_whole(const fs::path& file) {
  StoredFile contents;
  try {
    contents = read_stored(file);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (contents.metadata.contains("format_version")) check_version(file, contents.metadata["format_version"]);
  if (!is_intact(contents)) return std::nullopt;
  Checkpoint checkpoint = nlohmann::json::parse(contents.metadata["progress"]);
  checkpoint.state = to_torch(under("state.", contents.tensors));
  checkpoint.tally = to_torch(under("tally.", contents.tensors));
  StoredTensors kept =
      keeps_current_weights(checkpoint) ? to_stored(weights_in(checkpoint.state)) : under("kept.", contents.tensors);
  migrate_tensors(kept);
  checkpoint.kept_weights = to_torch(kept);
  return checkpoint;
}

}  // namespace

Stopped stopped_in(const fs::path& folder) {
  return Stopped{fmt::format("Stopped, with a checkpoint in {}. The same command with --resume goes on from there.",
                             folder.string())};
}

CheckpointFiles::CheckpointFiles(const fs::path& folder)
    : latest_(folder / "checkpoint.safetensors"), previous_(folder / "checkpoint.previous.safetensors") {}

std::optional<Checkpoint> CheckpointFiles::read(Log& log) {
  if (fs::exists(latest_)) {
    if (std::optional<Checkpoint> checkpoint = read_if_whole(latest_)) {
      latest_is_sound_ = true;
      return checkpoint;
    }
    log.warn(fmt::format("{} is damaged. Going back to {}.", latest_.string(),
                         fs::exists(previous_) ? "the checkpoint before it" : "the start, since it was the first"));
    if (!fs::exists(previous_)) return std::nullopt;
  }
  if (std::optional<Checkpoint> checkpoint = read_if_whole(previous_)) return checkpoint;
  if (fs::exists(previous_) || fs::exists(latest_.parent_path() / "best.safetensors")) {
    throw Error(
        fmt::format("{} has no checkpoint that is whole, so it cannot resume. Its weights still predict; to train "
                    "again, choose another --out.",
                    latest_.parent_path().string()));
  }
  return std::nullopt;
}

void CheckpointFiles::write(const Checkpoint& checkpoint) {
  StoredFile contents{
      {}, {{"format_version", std::to_string(run_version)}, {"progress", nlohmann::json(checkpoint).dump()}}};
  const auto add = [&](const std::string& prefix, const NamedTensors& tensors) {
    contents.tensors.merge(with_prefix(prefix, to_stored(tensors)));
  };
  add("state.", checkpoint.state);
  add("tally.", checkpoint.tally);
  if (!keeps_current_weights(checkpoint)) add("kept.", checkpoint.kept_weights);
  // The latest steps back only once its successor is whole, so that a full disk leaves both.
  write_sealed(latest_, std::move(contents), latest_is_sound_ ? previous_ : fs::path());
  latest_is_sound_ = true;
}

}  // namespace mri
