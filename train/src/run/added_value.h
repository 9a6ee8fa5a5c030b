#pragma once

// What a model adds to its covariates, or to a simple model.

#include <filesystem>

#include "mri/train/score.h"

namespace mri {

struct AddedValue {
  /// For each target: the run's headline figure, and as the other's that of its covariates alone.
  std::vector<FigureDifference> figures;
  std::vector<std::string> verdicts;  ///< a sentence for each
};

/// For each target of a finished run: its headline figure, against that of another of its tables.
std::vector<FigureDifference> headline_differences(const std::filesystem::path& run, const char* table);

/// From the two tables of a finished run that has covariates.
AddedValue what_scans_add(const std::filesystem::path& run);

}  // namespace mri
