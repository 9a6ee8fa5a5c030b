#pragma once

#include <functional>
#include <string>

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// Puts back the leading zeros that a spreadsheet strips from a name such as 0007, where just one file fits.
class ZeroRestorer {
 public:
  /// `name`, or the one longer form of it that `exists`. Several such forms are a problem of `entry`.
  std::string restore(const std::string& name, const std::function<bool(const std::string&)>& exists,
                      RosterEntry& entry);
  /// Says what was restored, if anything.
  void tell(Log& log) const;

 private:
  int restored_ = 0;
  std::string example_;
};

/// False also for a path that cannot be looked at, which reading it will explain.
bool is_there(const std::filesystem::path& path);

}  // namespace mri
