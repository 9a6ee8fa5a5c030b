#pragma once

// What a weight file says of its model.

#include <filesystem>
#include <map>

#include "models/internal/networks/description.h"
#include "mri/train/options.h"

namespace mri {

inline constexpr int weights_version = 2;

struct ModelMetadata {
  FitOptions options;  ///< those of describe_model_file()
  ModelDescription model;
};

std::map<std::string, std::string> format_model_metadata(ModelMetadata metadata);
/// Of any version up to weights_version. `file` is for messages.
ModelMetadata read_model_metadata(std::map<std::string, std::string> metadata, const std::filesystem::path& file);

/// As JSON.
std::string format_description(const ModelDescription& description);
/// Version 1 stored none. So for an empty `json`, it is the model that version 1 built from these options.
ModelDescription read_description(const std::string& json, const FitOptions& options,
                                  const std::filesystem::path& file);

}  // namespace mri
