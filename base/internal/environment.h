#pragma once

#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <string>

namespace mri {

/// The first of these variables that is set and not empty; else empty.
inline std::string from_environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing of ours sets the environment
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

/// With a leading ~ as the home folder. A shell leaves it as it is within quotation marks, and so do containers'
/// settings.
inline std::filesystem::path with_home_expanded(const std::string& path) {
  const std::string home = from_environment({"HOME"});
  return !home.empty() && (path == "~" || path.starts_with("~/")) ? home + path.substr(1) : path;
}

/// $XDG_CACHE_HOME or ~/.cache. Empty if neither that variable nor HOME is set.
inline std::filesystem::path user_cache_folder() {
  if (const std::string cache = from_environment({"XDG_CACHE_HOME"}); !cache.empty()) return with_home_expanded(cache);
  const std::filesystem::path home = from_environment({"HOME"});
  return home.empty() ? home : home / ".cache";
}

}  // namespace mri
