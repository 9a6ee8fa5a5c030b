#pragma once

#include <chrono>
#include <string>

#include "mri/base/log.h"

namespace mri {

/// Writes to stderr. Progress is a bar on a terminal, and an occasional plain line elsewhere.
class ConsoleLog : public Log {
 public:
  ConsoleLog();
  ~ConsoleLog() override;
  ConsoleLog(const ConsoleLog&) = delete;
  ConsoleLog& operator=(const ConsoleLog&) = delete;

  void note(std::string_view text) override;
  void warn(std::string_view text) override;
  void progress(std::string_view activity, int64_t done, int64_t total, std::string_view unit) override;

 private:
  using Clock = std::chrono::steady_clock;

  void clear_bar();

  bool terminal_;
  bool bar_shown_ = false;
  std::string activity_;
  int64_t done_at_start_ = 0;
  Clock::time_point started_;
  Clock::time_point last_shown_;
};

}  // namespace mri
