#pragma once

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// Why a command must not go on without the exams that have problems: they are a whole class, or a whole kind of exam.
/// Empty if it may.
std::string why_not_skip(const Roster& roster, const DatasetRequest& request);

}  // namespace mri
