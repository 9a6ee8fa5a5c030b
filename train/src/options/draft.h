#pragma once

#include <functional>
#include <set>

#include "mri/base/log.h"
#include "mri/train/options.h"

namespace mri {

struct PlanNote {
  std::string text;
  bool is_warning = false;

  auto operator<=>(const PlanNote&) const = default;
};

/// A run's options while they are being decided. As a Log, it keeps what is to be said of them.
class Draft : public Log {
 public:
  /// `asked` are as the user gave them.
  explicit Draft(FitOptions asked);

  /// Whether the user has left the option of that flag to the run.
  [[nodiscard]] bool is_open(const std::string& name) const { return !given_.contains(name); }
  /// Whether `other` agrees with the draft in every option that the user gave.
  [[nodiscard]] bool would_obey(FitOptions other) const;
  /// Makes a change, but for the options that the user gave, and notes what it changed and why.
  void choose(std::string_view why, const std::function<void(FitOptions&)>& change);

  void note(std::string_view text) override { notes.push_back({std::string(text)}); }
  void warn(std::string_view text) override { notes.push_back({std::string(text), true}); }

  FitOptions options;
  std::vector<PlanNote> notes;

 private:
  std::set<std::string> given_;
};

}  // namespace mri
