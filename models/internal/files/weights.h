#pragma once

#include "models/internal/files/safetensors.h"
#include "mri/models/encoder.h"

namespace mri {

/// A module's own parameters and buffers, by name.
NamedTensors state_of(const torch::nn::Module& module);

/// Fills every parameter and buffer, or throws an Error that lists what `origin` lacks, has in another shape, or has
/// too many.
void load_state(torch::nn::Module& module, NamedTensors tensors, const std::filesystem::path& origin);

/// Of a weight file's metadata: the file that holds the rest of its tensors, relative to it, and hash_of() those.
inline constexpr const char* shared_file_key = "shared_file";
inline constexpr const char* shared_hash_key = "shared_hash";

/// As read_safetensors(), with the tensors that the file shares with others.
Safetensors read_weights(const std::filesystem::path& file);

/// From a file with the names of torchvision, timm or transformers, or from a run's weights. Its head is passed over.
void load_encoder(Encoder& encoder, const std::filesystem::path& file);

}  // namespace mri
