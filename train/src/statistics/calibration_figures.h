#pragma once

#include "mri/train/score.h"
#include "train/src/statistics/ranking.h"

namespace mri {

/// Sets the Brier score and the figures of calibration. There must be a case.
void estimate_calibration(const Ranking& ranking, LabelScore& score);

}  // namespace mri
