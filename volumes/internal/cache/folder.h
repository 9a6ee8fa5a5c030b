#pragma once

#include <filesystem>
#include <string>

namespace mri {

/// `given`, or else the usual place.
std::filesystem::path cache_folder(const std::filesystem::path& given);

/// Likewise, made if need be, and absolute.
std::filesystem::path make_cache_folder(const std::filesystem::path& given);

/// What to tell a user after a write to the cache has failed.
std::string remedy_for_cache(const std::filesystem::path& folder);

}  // namespace mri
