#pragma once

#include <string>
#include <utility>
#include <vector>

#include "mri/volumes/read.h"

namespace mri {

/// DataOptions::select, sorted by series.
class Selection {
 public:
  explicit Selection(const std::vector<std::string>& words);

  /// The series that have terms of their own, in order.
  [[nodiscard]] std::vector<std::string> series() const;
  [[nodiscard]] bool names(std::string_view series) const;
  [[nodiscard]] Selector of(std::string_view series) const;
  /// Throws if terms are given for a series that is not among these.
  void check_against(const std::vector<std::string>& known) const;

 private:
  Selector for_all_;
  std::vector<std::pair<std::string, Selector>> by_series_;
};

}  // namespace mri
