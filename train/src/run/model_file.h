#pragma once

#include "models/internal/files/safetensors.h"
#include "mri/models/model.h"
#include "train/internal/run/model_metadata.h"

namespace mri {

/// What best.safetensors and last.safetensors hold, built and in evaluation.
struct SavedModel {
  FitOptions options;  ///< those of describe_model_file()
  Metadata metadata;
  std::shared_ptr<Model> model;
  ModelDescription description;
};

/// With all that predicting needs.
void save_model(const std::filesystem::path& file, const NamedTensors& weights, const ModelMetadata& model, int epoch,
                Metadata metadata);

/// As read_models().
std::vector<SavedModel> load_models(const std::filesystem::path& run, const EncoderFactory& custom_encoder,
                                    at::Device device);

}  // namespace mri
