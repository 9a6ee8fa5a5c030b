#pragma once

#include <set>

#include "mri/base/log.h"
#include "mri/train/options.h"

namespace mri {

/// The options that a user left for the run to choose.
class OpenOptions {
 public:
  using Values = std::vector<std::pair<std::string, std::string>>;

  /// `asked` are as the user gave them. `log` must outlive this.
  OpenOptions(FitOptions asked, Log& log);

  [[nodiscard]] bool has(const std::string& name) const { return !given_.contains(name); }
  /// Whether the two agree in every option that the user gave.
  [[nodiscard]] bool both_obey(FitOptions one, FitOptions other) const;
  /// Sets those of `values` that are open, each as on the command line, and says why.
  void choose(FitOptions& options, const Values& values, std::string_view why) const;

 private:
  std::set<std::string> given_;
  Log& log_;
};

}  // namespace mri
