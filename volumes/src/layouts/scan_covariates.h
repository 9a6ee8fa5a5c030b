#pragma once

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// For exams without a table: from DataOptions::covariate_values, and else from their DICOM headers. An exam for which
/// neither has one gets a problem.
void take_covariates_of_scans(Roster& roster, const DataOptions& options);

}  // namespace mri
