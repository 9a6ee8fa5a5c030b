#pragma once

#include <cstdint>
#include <string_view>

namespace mri {

/// Hears what a long job has to say; this base class ignores it all. Calls never overlap.
class Log {
 public:
  virtual ~Log() = default;
  virtual void note(std::string_view /*text*/) {}
  virtual void warn(std::string_view /*text*/) {}
  /// `done` runs from 0 to `total` within one `activity`, and counts `unit`, such as "exams".
  virtual void progress(std::string_view /*activity*/, int64_t /*done*/, int64_t /*total*/, std::string_view /*unit*/) {
  }
};

}  // namespace mri
