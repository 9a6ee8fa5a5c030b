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
  bool has_first_encoder = false;  ///< the very weights of the first model's
};

/// With all that predicting needs.
void save_model(const std::filesystem::path& file, const NamedTensors& weights, const ModelMetadata& model, int epoch,
                Metadata metadata);

/// As read_models().
std::vector<SavedModel> load_models(const std::filesystem::path& run, const EncoderFactory& custom_encoder,
                                    at::Device device);

using OutputsVisit = std::function<void(size_t model, const Outputs&)>;
/// An encoder that the models share runs once.
void for_each_output(const std::vector<SavedModel>& models, const Batch& batch, const OutputsVisit& visit);

}  // namespace mri
