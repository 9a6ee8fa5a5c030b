#pragma once

#include <filesystem>
#include <string>

#include "base/internal/option.h"

namespace mri {

/// A file may give it as `format-version`.
inline constexpr int config_version = 1;

/// Whether a word that could also be a name stands for a file, relative to `folder`.
bool names_a_file(const std::string& word, const std::filesystem::path& folder = {});

/// The options that are set, as TOML.
std::string format_config(const Options& options);

/// Sets the options that `toml` names. `origin` is the file it came from, for messages and relative paths. A key that
/// is not in `options` is an error, unless it is in `ignored`.
void apply_config(const std::string& toml, const std::filesystem::path& origin, const Options& options,
                  const Options& ignored = {});

}  // namespace mri
