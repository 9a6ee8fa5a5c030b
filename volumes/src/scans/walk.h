#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace mri::scans {

/// The file itself, or every file below a folder, in order and without hidden ones. The path may lead into a zip
/// archive. A folder that cannot be read is added to `problems`; a missing path is an Error.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& path, std::vector<std::string>& problems);

}  // namespace mri::scans
