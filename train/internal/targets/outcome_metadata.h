#pragma once

// What a model knows of its outcomes, as its weight file holds it.

#include "mri/train/target_kinds.h"

namespace mri {

/// Each is by outcome.
struct StoredOutcomes {
  std::vector<Numbers> constants;  ///< from the training exams
  std::vector<Numbers> errors;     ///< absolute_errors() of the validation exams
};

std::map<std::string, std::string> format_outcomes(const StoredOutcomes& stored);
StoredOutcomes read_outcomes(const std::map<std::string, std::string>& metadata, size_t outcomes);

}  // namespace mri
