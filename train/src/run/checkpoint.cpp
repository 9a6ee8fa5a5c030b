#include "train/src/run/checkpoint.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "train/internal/run/layout.h"
#include "train/src/step/learner.h"

namespace mri {

namespace fs = std::filesystem;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScheduleState, epochs_done, best_epoch, best_merit, lowest_loss, epochs_on_plateau,
                                   plateaus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checkpoint, schedule, pack, kept_epoch, kept_rows, last_rows, history)

namespace {

bool keeps_current_weights(const Checkpoint& checkpoint) {
  return checkpoint.pack == 0 && checkpoint.kept_epoch == checkpoint.schedule.epochs_done;
}

std::optional<Checkpoint> read_if_whole(const fs::path& file) {
  Safetensors contents;
  try {
    contents = read_safetensors(file);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (contents.metadata.contains("format_version")) check_version(file, contents.metadata["format_version"]);
  if (!is_intact(contents)) return std::nullopt;
  Checkpoint checkpoint = nlohmann::json::parse(contents.metadata["progress"]);
  checkpoint.state = under("state.", contents.tensors);
  checkpoint.tally = under("tally.", contents.tensors);
  checkpoint.kept_weights =
      keeps_current_weights(checkpoint) ? weights_in(checkpoint.state) : under("kept.", contents.tensors);
  return checkpoint;
}

}  // namespace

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
  Safetensors contents{
      {}, {{"format_version", std::to_string(run_version)}, {"progress", nlohmann::json(checkpoint).dump()}}};
  const auto add = [&](const std::string& prefix, const NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors) contents.tensors[prefix + name] = tensor;
  };
  add("state.", checkpoint.state);
  add("tally.", checkpoint.tally);
  if (!keeps_current_weights(checkpoint)) add("kept.", checkpoint.kept_weights);
  // The latest steps back only once its successor is whole, so that a full disk leaves both.
  write_sealed(latest_, std::move(contents), latest_is_sound_ ? previous_ : fs::path());
  latest_is_sound_ = true;
}

}  // namespace mri
