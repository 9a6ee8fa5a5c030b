#pragma once

#include "models/internal/layers/layers.h"
#include "mri/models/encoder.h"
#include "mri/models/model_options.h"

namespace mri {

/// With the parameter names of torchvision or transformers, where they have the network.
std::shared_ptr<Encoder> make_encoder(const ModelOptions& options, at::Generator& generator);

std::shared_ptr<Encoder> make_resnet(EncoderKind kind, const Builder& build);
std::shared_ptr<Encoder> make_dinov2(const Builder& build);

}  // namespace mri
