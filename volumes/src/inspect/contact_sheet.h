#pragma once

#include "volumes/internal/dataset/survey.h"

namespace mri {

/// Writes a PNG with a row of slices for each of a few stacks, spread evenly over the data. Returns the rows' names.
std::vector<std::string> write_contact_sheet(const std::filesystem::path& file, const Survey& survey);

}  // namespace mri
