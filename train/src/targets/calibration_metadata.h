#pragma once

// What a classifier learned from its validation exams, as its weight file holds it.

#include "train/src/statistics/calibration.h"

namespace mri {

struct StoredCalibration {
  Calibration calibration;
  std::vector<std::optional<double>> thresholds;  ///< by label
};

std::map<std::string, std::string> format_calibration(const StoredCalibration& stored);

/// For the labels and targets of `table`. Without any in the metadata, probabilities are the logits' own.
StoredCalibration read_calibration(const std::map<std::string, std::string>& metadata, const Predictions& table);

}  // namespace mri
