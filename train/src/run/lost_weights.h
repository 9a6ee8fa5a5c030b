#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "mri/base/log.h"

namespace mri {

/// Whether a finished run lacks sound weights. Going through it again then trains nothing, and writes each model's from
/// its checkpoint. Throws if there is none.
bool must_restore_weights(const std::filesystem::path& run, const std::vector<std::optional<int>>& folds, Log& log);

}  // namespace mri
