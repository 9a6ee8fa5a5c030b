#pragma once

// What a run's files say about where its models came from.

#include "mri/train/options.h"
#include "mri/train/score.h"
#include "train/src/options/heads.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

struct ModelOrigin {
  std::map<std::string, std::string> metadata = {};  ///< for its weights
  ExamNotes notes = {};                              ///< for its predictions.csv
};

class RunOrigin {
 public:
  /// `dataset` must outlive this. `leaks` are check_for_leaks()'s.
  RunOrigin(const Dataset& dataset, FitOptions options, ScanHistory first_weights, ExamNotes leaks);

  [[nodiscard]] bool chose_epoch() const { return keeps_best_epoch(options_.learning); }
  /// For the table of one model, or that of `all_folds`.
  [[nodiscard]] ExamNotes notes(bool all_folds) const;
  /// `part` has that model's splits.
  [[nodiscard]] ModelOrigin of_model(const Dataset& part) const;

 private:
  const Dataset& dataset_;
  FitOptions options_;
  ScanHistory first_weights_;
  ExamNotes leaks_;
  std::string scans_, cohort_;
};

}  // namespace mri
