#pragma once

#include <nlohmann/json.hpp>

#include "mri/train/plot.h"

namespace mri {

/// In the pixels of plot.svg.
nlohmann::json lay_out(const Plot& plot);

}  // namespace mri
