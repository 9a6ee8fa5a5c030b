#pragma once

// What a run's weight files hold, as today's release would have written it.

#include <filesystem>

#include "base/internal/safetensors.h"
#include "mri/models/description.h"
#include "mri/train/options.h"

namespace mri {

struct ModelMetadata {
  FitOptions options;  ///< those of describe_model_file()
  ModelDescription model;
};

Metadata format_model_metadata(ModelMetadata metadata);

/// As JSON. `file` is for messages.
std::string format_description(const ModelDescription& description);
ModelDescription read_description(const std::string& json, const std::filesystem::path& file);

struct StoredModel : ModelMetadata {
  Metadata metadata;
  StoredTensors tensors = {};
};

/// The models of weight_files(), of which one file may hold several. What they share is the same bytes in each.
std::vector<StoredModel> read_models(const std::filesystem::path& run);
/// The first of them, without its tensors.
StoredModel read_model_header(const std::filesystem::path& run);

/// Of the metadata of export_models(), as JSON. Each model's metadata gets it too.
inline constexpr const char* thresholds_key = "thresholds";

/// The tensor of an export that holds the bytes of another: the model that centres its scans.
inline constexpr const char* centring_tensor = "centring";
/// All of a run's models as one file, with the tensors that they share just once. `thresholds` are by label.
StoredFile export_models(const std::filesystem::path& run, const std::vector<std::optional<double>>& thresholds);

}  // namespace mri
