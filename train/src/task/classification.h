#pragma once

#include "mri/train/score.h"
#include "train/src/statistics/calibration.h"
#include "train/src/task/task.h"

namespace mri {

/// Its rows are the logits. With `balance`, each class of a label carries the same weight in the training exams.
std::unique_ptr<Task> make_classification(const Manifest& manifest, bool balance, at::Device device);

/// What a classifier learned from its validation exams, by label.
struct Calibration {
  std::vector<Line> lines;
  std::vector<std::optional<double>> thresholds;
};

/// From a weight file's metadata. Without any, probabilities are the logits' own.
Calibration read_calibration(const std::map<std::string, std::string>& metadata, size_t labels);

}  // namespace mri
