#pragma once

// What a run knows and says about its exams and epochs.

#include <string>
#include <vector>

#include "mri/train/options.h"
#include "mri/volumes/dataset.h"
#include "train/src/pass_figures.h"

namespace mri {

std::vector<int> exams_in(const Manifest& manifest, Split split);

struct ClassCounts {
  int negatives = 0;
  int positives = 0;
};

ClassCounts count_classes(const Manifest& manifest, const std::vector<int>& exams, size_t label);

/// Says what was found and how it will be augmented. Throws if it cannot be learned from.
void introduce_data(const Dataset& dataset, const FitOptions& options, Log& log);

std::string describe_batching(const Planner& planner, const FitOptions& options, bool resident);

/// Such as "acl 0.912, meniscus undefined".
std::string format_auc(const std::vector<std::string>& labels, const std::vector<std::optional<double>>& auc);

std::string epoch_line(const EpochFigures& figures, int epochs, const std::vector<std::string>& labels);

}  // namespace mri
