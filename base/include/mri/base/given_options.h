#pragma once

#include <set>
#include <string>

namespace mri {

/// Which options a user named, by the names of their flags. A value alone cannot tell a choice from a default.
struct GivenOptions {
  std::set<std::string> as_flags = {};
  std::set<std::string> in_file = {};

  [[nodiscard]] bool names(const std::string& option) const {
    return as_flags.contains(option) || in_file.contains(option);
  }
};

}  // namespace mri
