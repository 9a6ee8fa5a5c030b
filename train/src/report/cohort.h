#pragma once

// Who was studied. All are tables of a page.

#include "mri/volumes/dataset.h"
#include "train/src/pages/tables.h"

namespace mri {

/// The cohort by split and by each outcome, its stacks, and how its labels were coded. Unless `by_split`, all exams
/// are one cohort. A data set without stacks gives the tables that need none.
Json summarise_data(const Dataset& dataset, bool by_split);

}  // namespace mri
