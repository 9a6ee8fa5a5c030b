#pragma once

// What a trainer says when it starts, and after each epoch.

#include "mri/train/options.h"
#include "train/src/targets/pass_figures.h"

namespace mri {

std::string model_note(const FitOptions& options, int64_t parameters);
std::string batching_note(const Planner& planner, const FitOptions& options, bool resident);
std::string epoch_line(const EpochFigures& figures, const std::string& title, const ScoreNames& names);
std::string speed_note(const EpochFigures& figures);

}  // namespace mri
