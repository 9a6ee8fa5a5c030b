#pragma once

// What the scans add to the covariates.

#include <filesystem>

#include "mri/train/score.h"

namespace mri {

struct AddedValue {
  /// For each target: the run's headline figure, and as the other's that of its covariates alone.
  std::vector<FigureDifference> figures;
  std::vector<std::string> verdicts;  ///< a sentence for each
};

/// From the two tables of a finished run that has covariates.
AddedValue what_scans_add(const std::filesystem::path& run);

}  // namespace mri
