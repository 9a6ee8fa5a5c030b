#pragma once

// A model's epochs, in metrics.jsonl and for TensorBoard.

#include <filesystem>

#include "train/src/targets/pass_figures.h"

namespace mri {

/// With its line end.
std::string metrics_line(const EpochFigures& figures, int fold, const ScoreNames& names);

double seconds_of_epochs(const std::vector<std::string>& lines);

/// Makes both files in `folder` hold just these lines.
void write_history(const std::filesystem::path& folder, const std::vector<std::string>& lines);
/// Adds to them, so that a reader who follows either sees the new epoch.
void append_history(const std::filesystem::path& folder, const std::string& line);

}  // namespace mri
