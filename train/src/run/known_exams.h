#pragma once

#include "mri/train/score.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

/// The caveats of those exams that helped to make the `weights`, or whose patients did. `dataset` is what `open` gave
/// for `request`, with the weights' preparation.
ExamNotes note_known_exams(const std::vector<std::filesystem::path>& weights, const Dataset& dataset,
                           const OpenDataset& open, const DatasetRequest& request, Log& log);

}  // namespace mri
