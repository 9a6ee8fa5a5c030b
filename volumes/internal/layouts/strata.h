#pragma once

#include <array>
#include <unordered_map>

#include "mri/volumes/manifest.h"

namespace mri {

/// The groups that every fold should have its share of: each label's two sides, and bands of each outcome's values.
class Strata {
 public:
  Strata(const std::vector<Exam*>& exams, std::vector<std::string> labels, const std::vector<Outcome>& outcomes);

  /// The labels come first.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// How many of these exams are outside a stratum, and how many in it. Those of which it is unknown are neither.
  [[nodiscard]] std::array<int, 2> count_sides(const std::vector<Exam*>& exams, size_t stratum) const;

 private:
  void add_bands(const std::vector<Exam*>& exams, const std::string& name, size_t first, size_t count);

  std::vector<std::string> names_;
  std::unordered_map<const Exam*, std::vector<float>> members_;  // like Exam::labels
};

}  // namespace mri
