#pragma once

#include <ATen/core/Generator.h>

#include "mri/models/classifier.h"

namespace mri {

/// With torchvision's parameter names, where torchvision has the network.
std::shared_ptr<Encoder> make_encoder(const ModelOptions& options, at::Generator& generator);

}  // namespace mri
