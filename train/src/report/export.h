#pragma once

#include <filesystem>
#include <string>

namespace mri {

/// The paragraph on how a run's or an export's model was made. Empty for weights that come with neither.
std::string methods_of(const std::filesystem::path& run);

}  // namespace mri
