#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "mri/volumes/read.h"

namespace mri {

/// The narrowest path that holds all of these. It is one of them, or a folder above.
std::filesystem::path common_path(const std::vector<std::filesystem::path>& paths);

bool is_dicom(const StackInfo& stack);

/// The narrowest path that holds the whole stack, so that reading it again lists as little else as can be.
std::filesystem::path home_of(const StackInfo& stack);

/// An id for each of these scans, all different. It is the scan's own name where that tells all apart. Otherwise it is
/// made of those names on its path that not all share, and a path that is given several times gets _1, _2 and so on.
std::vector<std::string> ids_from_paths(const std::vector<std::filesystem::path>& scans);

}  // namespace mri
