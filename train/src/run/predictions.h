#pragma once

#include "mri/train/predict.h"
#include "train/src/pass_figures.h"

namespace mri {

Predictions predictions_of(const Manifest& manifest, const PassFigures& pass);

}  // namespace mri
