#pragma once

#include "mri/volumes/dataset.h"

namespace mri {

/// What a data set's table says of itself, before any scan is opened. The counts leave `test` out.
struct Outline {
  bool has_targets = true;  ///< labels or outcomes
  bool names_validation = true;
  int exams = 0, patients = 0;
  int patients_with_masks = 0;
  int folds = 0;  ///< the values of a column "fold"
};

Outline outline_of(const std::filesystem::path& data, DatasetRequest request);

}  // namespace mri
