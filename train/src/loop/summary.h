#pragma once

// What a run knows and says about its exams and epochs.

#include <string>
#include <vector>

#include "mri/train/options.h"
#include "mri/volumes/dataset.h"
#include "train/src/tasks/pass_figures.h"

namespace mri {

/// Says what was found and how it will be augmented. Throws if it cannot be learned from.
void introduce_data(const Dataset& dataset, const FitOptions& options, Log& log);

std::string epoch_line(const EpochFigures& figures, const std::string& title, const ScoreNames& names);

}  // namespace mri
