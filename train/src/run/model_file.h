#pragma once

#include "models/internal/files/safetensors.h"
#include "mri/models/model.h"
#include "train/src/run/model_metadata.h"

namespace mri {

/// What best.safetensors and last.safetensors hold.
struct SavedModel {
  FitOptions options;  ///< those of describe_model_file()
  std::map<std::string, std::string> metadata;
  std::shared_ptr<Model> model;
  ModelDescription description;
};

/// With all that predicting needs.
void save_model(const std::filesystem::path& file, NamedTensors weights, const ModelMetadata& model, int epoch,
                std::map<std::string, std::string> metadata);

FitOptions options_in(const std::filesystem::path& file);
SavedModel load_model(const std::filesystem::path& file, const EncoderFactory& custom_encoder);

/// Where --weights is a run folder, with its weight file instead, and with its encoder unless one is named.
FitOptions with_weights_of_run(FitOptions options);

}  // namespace mri
