#pragma once

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// Turns the entries' cells into Exam::covariates, once the splits are settled. For `fit`, the training exams decide
/// which columns hold words, and their categories.
void settle_covariates(Roster& roster, const DatasetRequest& request);

}  // namespace mri
