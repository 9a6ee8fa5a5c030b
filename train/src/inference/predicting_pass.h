#pragma once

#include "mri/train/predictor.h"
#include "train/src/inference/scores.h"

namespace mri {

bool wants_masks(const Wanted& wanted);
/// Also for pages and DICOM objects, if the run gives any.
bool needs_masks(const LoadedRun& run, const Wanted& wanted);

/// All that is wanted of some exams, from one pass of each model over each batch. `scorer` may be null.
Predicted predict_exams(const LoadedRun& run, const NewExams& exams, const Wanted& wanted, const Scorer* scorer,
                        Log& log);

}  // namespace mri
