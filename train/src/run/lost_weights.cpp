#include "train/src/run/lost_weights.h"

#include <fmt/format.h>

#include "base/internal/safetensors.h"
#include "train/internal/run/layout.h"

namespace mri {

namespace fs = std::filesystem;

bool must_restore_weights(const fs::path& run, const std::vector<std::optional<int>>& folds, Log& log) {
  std::vector<fs::path> folders;
  folders.reserve(folds.size());
  for (const std::optional<int> fold : folds) folders.push_back(model_folder(run, fold));
  std::vector<fs::path> lost;
  for (const fs::path& folder : folders) {
    for (const fs::path& file : {folder / "best.safetensors", folder / "last.safetensors"}) {
      try {
        read_with_shared(file);
      } catch (const Error&) {
        lost.push_back(file);
      }
    }
  }
  if (lost.empty()) return false;
  for (const fs::path& folder : folders) {
    if (fs::exists(folder / "checkpoint.safetensors") || fs::exists(folder / "checkpoint.previous.safetensors"))
      continue;
    throw Error(fmt::format("{} is missing or damaged, and cannot be restored without the checkpoint in {}.",
                            lost.front().string(), folder.string()));
  }
  for (const fs::path& file : lost)
    log.warn(fmt::format("{} is missing or damaged, and is restored from the checkpoint.", file.string()));
  return true;
}

}  // namespace mri
