#pragma once

#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace mri {

/// The exams whose label is known, fold by fold from the lowest score to the highest.
struct Ranking {
  struct Case {
    int fold;
    std::pair<double, double> score;  ///< the second decides among equal firsts
    double probability;
    int patient;
    bool positive;
    std::optional<bool> call = {};  ///< nothing without a threshold
  };

  /// Numbers the patients from 0, in the order of `unsorted`. With `pool`, all cases are ranked as one fold.
  explicit Ranking(std::vector<Case> unsorted, bool pool = false);

  [[nodiscard]] bool repeats_patients() const { return patients < std::ssize(cases); }
  [[nodiscard]] std::vector<std::span<const Case>> folds() const;
  /// Whether any fold has both classes, without which there is no AUC.
  [[nodiscard]] bool has_pairs() const;
  /// By patient, their exams of one class.
  [[nodiscard]] std::vector<double> exams_by_patient(bool positive) const;

  std::vector<Case> cases;
  int positives = 0;
  int negatives = 0;
  int patients = 0;
  bool cross_validated = false;  ///< the scores are of several models, each trained on the others' exams
};

using Cases = std::span<const Ranking::Case>;

/// Negatives, then positives.
std::array<double, 2> count_sides(Cases cases);

/// Calls `visit` with each run of equal scores in one fold, from the lowest up.
template <class Visit>
void for_each_tie(Cases fold, Visit visit) {
  for (size_t first = 0, end = 0; first < fold.size(); first = end) {
    while (end < fold.size() && fold[end].score == fold[first].score) ++end;
    visit(fold.subspan(first, end - first));
  }
}

}  // namespace mri
