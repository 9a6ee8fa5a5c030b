#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace mri {

/// The whole file. Throws an Error that names it.
std::string read_file(const std::filesystem::path& file);

/// Writes the parts end to end, so that the file appears whole or not at all. Throws an Error that names it.
/// The file that it replaces moves to `backup`, if that is given.
void write_file(const std::filesystem::path& file, const std::vector<std::string_view>& parts,
                const std::filesystem::path& backup = {});

/// Likewise, so that at no moment anyone but its owner may read it.
void write_private_file(const std::filesystem::path& file, std::string_view text);

/// Adds to the end of a file: all of `text`, or nothing and an Error that names the file.
void append_file(const std::filesystem::path& file, std::string_view text);

/// With its parents, unless it is there.
void make_folder(const std::filesystem::path& folder);

/// What a killed write_file() leaves behind.
bool is_partial(const std::filesystem::path& file);

/// Users' text as one part of a path. Different texts give different names.
std::string file_name_for(std::string_view text);

}  // namespace mri
