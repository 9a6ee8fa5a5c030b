#pragma once

#include "mri/train/score.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

/// The scans and patients that helped to make some weights.
class KnownExams {
 public:
  explicit KnownExams(const std::vector<std::filesystem::path>& weights);

  /// The caveats of those among `dataset`, which is what `open` gave for `request`, with the weights' preparation.
  ExamNotes find(const Dataset& dataset, const OpenDataset& open, const DatasetRequest& request, Log& log) const;

 private:
  ScanHistory own_, of_first_weights_;
  std::set<std::string> patients_;
};

}  // namespace mri
