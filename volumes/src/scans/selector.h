#pragma once

#include "mri/volumes/read.h"

namespace mri::scans {

inline constexpr std::array<std::string_view, 4> plane_names{"unknown", "axial", "coronal", "sagittal"};

/// Without the spaces around each part.
std::vector<std::string> split(std::string_view text, char separator);

/// Of the stacks that `selector` matches, the last that is as deep as any of its protocol. Null if there is none. A
/// damaged one is taken only if all are.
const StackInfo* last_whole_stack(const std::vector<const StackInfo*>& stacks, const Selector& selector);

/// Whether a sound listing has stacks, and none that `selector` matches.
bool lacks_series(const Listing& listing, const Selector& selector);

}  // namespace mri::scans
