#pragma once

#include "train/src/pages/page.h"
#include "train/src/run/characteristics.h"

namespace mri {

/// Such as "40%", or a mean and a deviation as in "52.1 (13.4)".
std::string in_words(const Characteristic& own);

/// How some exams differ from those that a model trained on, by standardised differences.
Section shift_section(const std::vector<Characteristic>& training, const std::vector<Characteristic>& tested);

}  // namespace mri
