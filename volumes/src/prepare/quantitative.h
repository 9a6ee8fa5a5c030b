#pragma once

// Quantitative maps, whose values mean the same in every exam: ADC, relaxation times, CT and the like.

#include "mri/volumes/read.h"

namespace mri {

/// Whether the words of a name say so, as in "ep2d_diff_ADC" or "sub-01_T1map". "t1" alone is a weighted picture.
bool names_a_map(std::string_view name);

/// By its modality, image type or description.
bool is_map(const StackInfo& stack);

}  // namespace mri
