#pragma once

#include "volumes/internal/dataset/survey.h"

namespace mri {

/// Each exam of which a series would fit the first one clearly better if it were shifted, with a sentence that says so.
std::vector<std::pair<size_t, std::string>> find_misaligned_series(const Survey& survey);

}  // namespace mri
