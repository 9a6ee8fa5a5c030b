#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mri/train/options.h"
#include "mri/volumes/log.h"

namespace mri {

struct FitResult {
  int epochs_run = 0;
  int best_epoch = 0;  ///< the highest mean validation AUC, and among equals the lowest validation loss
  std::vector<std::string> labels;
  std::vector<std::optional<double>> valid_auc;  ///< of the best epoch, by label
  std::vector<std::filesystem::path> files;
};

/// Trains on `data` and writes the run folder `out`, which must be new or empty.
FitResult fit(const std::filesystem::path& data, const std::filesystem::path& out, FitOptions options, Log& log);

/// Times each stage of a few dozen training steps, and returns a table with advice. Writes nothing but the cache.
std::string profile(const std::filesystem::path& data, FitOptions options, Log& log);

/// Tells glibc to keep freed memory for the next step, which makes large batches much faster on a CPU. It changes the
/// whole process's allocator, so the library never calls it by itself.
void keep_freed_memory();

}  // namespace mri
