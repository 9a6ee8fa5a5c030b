#pragma once

#include "models/internal/files/safetensors.h"
#include "mri/models/model.h"
#include "mri/train/options.h"

namespace mri {

/// What best.safetensors and last.safetensors hold.
struct SavedModel {
  FitOptions options;  ///< those of describe_model_file()
  std::map<std::string, std::string> metadata;
  std::shared_ptr<Model> model;
};

/// With all that predicting needs.
void save_model(const std::filesystem::path& file, NamedTensors weights, FitOptions options, int epoch,
                std::map<std::string, std::string> metadata);

FitOptions options_in(const std::filesystem::path& file);
SavedModel load_model(const std::filesystem::path& file, const EncoderFactory& custom_encoder);

}  // namespace mri
