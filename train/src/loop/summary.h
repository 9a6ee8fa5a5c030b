#pragma once

// What a run knows and says about its exams and epochs.

#include <string>
#include <vector>

#include "mri/train/options.h"
#include "mri/volumes/dataset.h"
#include "train/src/tasks/pass_figures.h"

namespace mri {

struct ClassCounts {
  int negatives = 0;
  int positives = 0;
};

ClassCounts count_classes(const Manifest& manifest, const std::vector<int>& exams, size_t label);

/// Says what was found and how it will be augmented. Throws if it cannot be learned from.
void introduce_data(const Dataset& dataset, const FitOptions& options, Log& log);

std::string describe_model(const FitOptions& options, int64_t parameters);
std::string describe_batching(const Planner& planner, const FitOptions& options, bool resident);

/// Such as "acl 0.912, meniscus undefined".
std::string format_by_label(const std::vector<std::string>& labels, const Scores& scores);

std::string epoch_line(const EpochFigures& figures, const std::string& title, const ScoreNames& names);

}  // namespace mri
