#pragma once

#include "models/internal/files/safetensors.h"
#include "mri/models/model.h"
#include "train/internal/run/model_metadata.h"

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
/// The models of weight_files(), of which one file may hold several.
std::vector<Safetensors> read_models(const std::filesystem::path& run);
std::vector<SavedModel> load_models(const std::filesystem::path& run, const EncoderFactory& custom_encoder);

/// Of the metadata of export_models(), as JSON. Each model's metadata gets it too.
inline constexpr const char* thresholds_key = "thresholds";

/// Writes all of a run's models into one file, with the tensors that they share just once. `thresholds` are by label.
void export_models(const std::filesystem::path& run, const std::vector<std::optional<double>>& thresholds,
                   const std::filesystem::path& file);

/// Of a file with one model.
SavedModel load_model(const std::filesystem::path& file, const EncoderFactory& custom_encoder);

/// Where --weights is a run folder, with its weight file instead, and with its encoder unless one is named.
FitOptions with_weights_of_run(FitOptions options);

}  // namespace mri
