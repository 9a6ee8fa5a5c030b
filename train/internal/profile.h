#pragma once

#include "mri/base/log.h"
#include "mri/train/options.h"

namespace mri {

/// Times each stage of a few dozen training steps, and returns a table with advice. Writes nothing but the cache.
std::string profile(const std::filesystem::path& data, FitOptions options, Log& log);

}  // namespace mri
