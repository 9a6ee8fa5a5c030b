#pragma once

#include "mri/volumes/dataset.h"

namespace mri {

/// Reads DataOptions::slice_labels for the exams of `dataset`. Throws one Error that lists the bad rows.
SliceLabels read_slice_labels(const Dataset& dataset, const DatasetRequest& request, Log& log);

}  // namespace mri
