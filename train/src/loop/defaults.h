#pragma once

#include "mri/train/options.h"
#include "mri/base/log.h"

namespace mri {

inline const std::vector<std::string> preset_names = {"mrnet", "strong", "quick"};

/// Replaces each default that depends on other options by its value, and refuses options that cannot go together.
void resolve_defaults(FitOptions& options, Log& log, int processes = 1);

/// The file that resolved options name as the first weights, downloaded if need be. Empty for random weights.
std::filesystem::path first_weights(const FitOptions& options, Log& log);

}  // namespace mri
