#pragma once

#include "mri/train/fit.h"
#include "train/src/step/hardware.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

DatasetRequest request_for(const FitOptions& options);

/// The steps before a Trainer, for resolved `options`: chooses the hardware, opens the data and says what it found.
std::pair<Dataset, Hardware> prepare_fit(const OpenDataset& open, FitOptions& options, const ProcessGroup& group, Log& log);

/// As the model of one fold sees it.
Dataset with_fold_held_out(Dataset dataset, std::optional<int> fold);

}  // namespace mri
