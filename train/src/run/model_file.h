#pragma once

#include "models/src/safetensors.h"
#include "mri/models/classifier.h"
#include "mri/train/options.h"

namespace mri {

/// What best.safetensors and last.safetensors hold.
struct SavedModel {
  DataOptions data;  ///< its labels and series, and what they mean
  PrepareOptions prepare;
  std::shared_ptr<Classifier> model;
};

/// A copy of the model as it is now, on its device, with all that predicting needs.
Safetensors snapshot_model(const Classifier& model, FitOptions options, int epoch);

SavedModel load_model(const std::filesystem::path& file);

}  // namespace mri
