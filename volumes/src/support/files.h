#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace mri {

/// The whole file. Throws an Error that names it.
std::string read_file(const std::filesystem::path& file);

/// Writes the parts end to end, so that the file appears whole or not at all. Throws an Error that names it.
void write_file(const std::filesystem::path& file, const std::vector<std::string_view>& parts);

}  // namespace mri
