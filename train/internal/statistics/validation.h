#pragma once

#include "mri/train/options.h"
#include "mri/train/score.h"

namespace mri {

/// Gives `table` the thresholds that `options` choose on `validation`, and a caveat if the two share exams or patients.
/// `name` is the validation table's, for messages.
void take_thresholds(Predictions& table, Predictions validation, const ThresholdOptions& options,
                     const std::string& name);

}  // namespace mri
