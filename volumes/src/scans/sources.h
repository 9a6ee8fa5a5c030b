#pragma once

#include <filesystem>
#include <vector>

// What a cache must know about the readers.

namespace mri {

/// Rises whenever the same files would read differently.
inline constexpr int reader_version = 2;

/// Every file whose change could alter what `path` reads as, sorted. It parses no DICOM. Throws if `path` is missing.
std::vector<std::filesystem::path> source_files(const std::filesystem::path& path);

}  // namespace mri
