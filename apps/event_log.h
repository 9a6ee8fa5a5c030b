#pragma once

// For a program that runs mri-train, as the Python package does.

#include "mri/base/log.h"

namespace mri {

/// Whether MRI_TRAIN_EVENTS names a file descriptor, to which an EventLog then writes in place of stderr.
bool is_watched_by_program();

/// A line of JSON for each event: its `kind` (note, warning, progress or error) and `text`, and for progress `done`,
/// `total` and `unit`.
class EventLog : public Log {
 public:
  EventLog();

  void note(std::string_view text) override;
  void warn(std::string_view text) override;
  void progress(std::string_view activity, int64_t done, int64_t total, std::string_view unit) override;
  void error(std::string_view text) const;

 private:
  int descriptor_;
};

}  // namespace mri
