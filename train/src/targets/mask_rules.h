#pragma once

// What the training exams say about how their masks should be learned.

#include "mri/base/log.h"
#include "mri/train/options.h"
#include "mri/volumes/dataset.h"

namespace mri {

/// A residual U-Net's widths for slices of this size: it halves them until ten pixels a side are left.
std::vector<int> widths_for(int size);

/// Sets the widths and the reach that are not given, and a reach for each level. A level reaches across slices once its
/// pixels are half as wide as they are thick.
void choose_levels(const Dataset& dataset, int size, ModelOptions& options);

/// Refuses or warns of the flips and the rules for pieces that were asked for, where they do not suit the masks.
void check_mask_options(const Dataset& dataset, const FitOptions& options, Log& log);

/// [series * classes] for one exam: what each class of its masks comes to in ml, as a model counts it. NaN without one.
std::vector<float> given_amounts(const Dataset& dataset, int exam, int64_t series);

}  // namespace mri
