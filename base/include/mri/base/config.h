#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "mri/base/option.h"

namespace mri {

/// A file may give it as `format-version`.
inline constexpr int config_version = 2;

/// Whether a word that could also be a name stands for a file or a run folder, relative to `folder`.
bool names_a_file(const std::string& word, const std::filesystem::path& folder = {});

/// The options that are set, as TOML.
std::string format_config(const Options& options);

/// Gives `to` the value of the same option of another struct, also where that is unset.
void copy_value(const Option& from, const Option& to);

struct AppliedConfig {
  std::set<std::string> names = {};  ///< of the options that it set
  std::optional<int> version = {};   ///< if it states one
};

/// Sets the options that `toml` names. `origin` is the file it came from, for messages and relative paths. A key that
/// is not in `options` is an error, unless it is in `ignored`.
AppliedConfig apply_config(const std::string& toml, const std::filesystem::path& origin, const Options& options,
                           const Options& ignored = {});

}  // namespace mri
