#pragma once

// The tables of results for each exam.

#include "mri/train/score.h"
#include "mri/train/segment.h"

namespace mri {

std::string format_table(const Predictions& predictions);
/// `files`, if given, names each exam's mask.
std::string format_table(const Segmentations& segmentations, const std::vector<std::string>& files = {});

Segmentations read_segmentations(const std::filesystem::path& file);

/// Throws unless `file` is new, or a table of predictions outside a run folder, which writing may replace.
void check_predictions_target(const std::filesystem::path& file);

}  // namespace mri
