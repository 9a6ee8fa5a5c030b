#pragma once

// What a run checks before it trains, so that its figures mean what they seem to.

#include "mri/train/options.h"
#include "mri/train/score.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

/// The scans that made a file of first weights, which may be empty for none. Warns where there is no telling.
ScanHistory history_of_first_weights(const std::filesystem::path& file, Log& log);

/// Warns of leaks through the first weights and of shortcuts, and returns the caveats that they give each exam.
ExamNotes check_for_leaks(const Dataset& dataset, const ScanHistory& first_weights, const OpenDataset& open,
                          const DatasetRequest& request, Log& log);

/// Where no validation exam has anything to be judged by, without whatever would follow their figures.
LearningOptions learning_for(const Dataset& dataset, LearningOptions learning);

/// With these caveats added for every exam of `dataset`.
ExamNotes with_caveats(ExamNotes notes, const Dataset& dataset, const std::vector<std::string>& caveats);

}  // namespace mri
