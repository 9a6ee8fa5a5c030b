#pragma once

// Which options a resumed run must repeat, and which may change.

#include "train/internal/run/layout.h"

namespace mri {

/// By name, the options that decide a run's result, as opposed to where and how fast it is computed.
std::map<std::string, std::string> values_to_repeat(FitOptions options);

/// With the values that the run resolved. Throws if `asked` differs from them, but for more epochs or more patience,
/// which reopen the `record`.
FitOptions resumed_options(const std::filesystem::path& run, FitOptions asked, RunRecord& record, Log& log);

/// Whether more epochs alone would train nothing.
bool ended_by_patience(const FitResult& result, const LearningOptions& learning);

}  // namespace mri
