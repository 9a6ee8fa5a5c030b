#pragma once

#include <fmt/format.h>

#include "mri/train/fit.h"

namespace mri {

/// Lets a stop end the long jobs before training, which have nothing to save but the cache.
class StoppableLog : public Log {
 public:
  StoppableLog(Log& log, std::function<bool()> should_stop) : log_(log), should_stop_(std::move(should_stop)) {}

  void note(std::string_view text) override { log_.note(text); }
  void warn(std::string_view text) override { log_.warn(text); }
  void progress(std::string_view activity, int64_t done, int64_t total, std::string_view unit) override {
    if (should_stop_ && should_stop_())
      throw Stopped("Stopped before training. What has been prepared stays in the cache.");
    log_.progress(activity, done, total, unit);
  }

 private:
  Log& log_;
  std::function<bool()> should_stop_;
};

/// For a look at the data before the one that has its say.
class ProgressLog : public Log {
 public:
  explicit ProgressLog(Log& log) : log_(log) {}

  void progress(std::string_view activity, int64_t done, int64_t total, std::string_view unit) override {
    log_.progress(activity, done, total, unit);
  }

 private:
  Log& log_;
};

/// Passes on only the warnings, which may concern just this process's device.
class FollowerLog : public Log {
 public:
  FollowerLog(Log& log, int rank) : log_(log), rank_(rank) {}

  void warn(std::string_view text) override { log_.warn(fmt::format("Process {}: {}", rank_, text)); }

 private:
  Log& log_;
  int rank_;
};

}  // namespace mri
