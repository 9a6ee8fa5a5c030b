#pragma once

#include "models/internal/files/safetensors.h"
#include "mri/models/encoder.h"
#include "mri/models/pretrained.h"

namespace mri {

/// A module's own parameters and buffers, by name.
NamedTensors state_of(const torch::nn::Module& module);

/// Fills every parameter and buffer, or throws an Error that lists what `origin` lacks, has in another shape, or has
/// too many.
void load_state(torch::nn::Module& module, NamedTensors tensors, const std::filesystem::path& origin);

}  // namespace mri
