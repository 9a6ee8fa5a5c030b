#pragma once

// What each outcome's kind learned from the training exams, as a weight file holds it.

#include "train/internal/statistics/target_kinds.h"

namespace mri {

std::map<std::string, std::string> format_constants(const std::vector<Numbers>& constants);
std::vector<Numbers> read_constants(const std::map<std::string, std::string>& metadata, size_t outcomes);

}  // namespace mri
