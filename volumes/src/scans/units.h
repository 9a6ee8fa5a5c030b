#pragma once

#include <array>
#include <string>

#include "mri/volumes/read.h"

namespace mri::scans {

/// What each of a header's three units of length measures.
enum class UnitsOf { space, axes };

/// Takes the grid of a listed stack to millimetres, with a warning if it had other lengths. An empty unit counts as
/// millimetres, and one that is no length is refused.
void convert_lengths(StackInfo& stack, const std::array<std::string, 3>& units, UnitsOf measured = UnitsOf::space);

}  // namespace mri::scans
