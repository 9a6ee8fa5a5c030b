#pragma once

#include <nlohmann/json.hpp>

#include "mri/train/plot.h"
#include "mri/train/score.h"

namespace mri {

/// Estimates with their intervals, one below the other.
struct Forest {
  struct Line {
    std::string name;
    Estimate estimate;
    bool is_reference = false;  ///< a rule runs through its value
  };
  std::string file, title, x_label;
  std::vector<Line> lines = {};
};

/// In the pixels of plot.svg.
nlohmann::json lay_out(const Plot& plot);
/// Likewise for forest.svg.
nlohmann::json lay_out(const Forest& forest);

}  // namespace mri
