#pragma once

#include <filesystem>

#include "mri/base/log.h"
#include "mri/train/options.h"
#include "mri/train/score.h"

// For one call. A Predictor loads its model once, takes volumes from memory, and gives all of these in one pass.

namespace mri {

/// `run` is a run folder, whose folds' models are averaged, or one weight file. `data` may be a single scan.
Predictions predict(const std::filesystem::path& run, const std::filesystem::path& data, const PredictOptions& options,
                    Log& log);

/// Writes into the new folder `out`, for each exam and target: each slice's share of the evidence, a picture of the key
/// slices, and a heat map in the scan's own geometry; and for each exam a page with a viewer.
void explain(const std::filesystem::path& run, const std::filesystem::path& data, const std::filesystem::path& out,
             const PredictOptions& options, Log& log);

/// Writes the new weight file `file` with all that predicting needs, folds, thresholds and any model that
/// centres its scans included. It holds no patient's id or pixel.
void export_run(const std::filesystem::path& run, const std::filesystem::path& file, Log& log);

/// For a run with slice labels: writes a table with each slice's score for each of them, from 0 to 1.
void score_slices(const std::filesystem::path& run, const std::filesystem::path& data, const std::filesystem::path& out,
                  const PredictOptions& options, Log& log);

}  // namespace mri
