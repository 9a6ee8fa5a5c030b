#pragma once

#include "train/src/targets/targets.h"

namespace mri {

/// Reads a run's tables, and sets the scores, the caveats and the count of test exams from them. `with_groups` says
/// whether a table of masks has the columns of --by.
RunTables score_run(const std::filesystem::path& run, const FitOptions& options, FitResult& result,
                    bool with_groups = false);

}  // namespace mri
