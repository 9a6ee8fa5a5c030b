#pragma once

#include "mri/base/option.h"
#include "mri/volumes/manifest.h"
#include "mri/volumes/prepare.h"

namespace mri {

inline constexpr Range<double> spacing_range = {0.01, 100};

/// Which labels and series. They are stored with the weights, and `predict` cannot change them.
Options describe_targets(DataOptions& options);
Option describe_regions(std::vector<std::string>& regions);
Option describe_folds(DataOptions& options);
/// How tables and scans are found. `predict` and `evaluate` take these too, for data that is laid out differently.
Options describe_layout(DataOptions& options);
Options describe(PrepareOptions& options);

}  // namespace mri
