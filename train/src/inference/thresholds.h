#pragma once

#include "base/internal/safetensors.h"
#include "mri/base/log.h"
#include "train/src/targets/calibration_metadata.h"

namespace mri {

/// By label. One model's weights hold its thresholds, and an export's `metadata` those of all its models. Those of a
/// run with folds, and those that the user asks for, are chosen here.
std::vector<std::optional<double>> thresholds_for(const std::filesystem::path& run,
                                                  const std::vector<StoredCalibration>& models,
                                                  const std::vector<std::string>& labels,
                                                  const ThresholdOptions& options, const Metadata& metadata, Log& log);

}  // namespace mri
