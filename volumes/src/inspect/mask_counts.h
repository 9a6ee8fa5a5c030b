#pragma once

#include "volumes/internal/inspect/inspection.h"

namespace mri {

/// Adds each class of the masks as a label, by its name in a run's tables. An exam is positive if its mask holds the
/// class, and unknown if it has no mask that can be used.
void count_mask_classes(Inspection& inspection, const DataOptions& options);

}  // namespace mri
