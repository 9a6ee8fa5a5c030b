#pragma once

#include "mri/models/model.h"
#include "mri/models/model_options.h"

namespace mri {

/// A 2D U-Net. It gives [slices, 1 + classes, size, size] logits for the slices of without_blanks(batch).
std::shared_ptr<Model> make_unet(const ModelOptions& options, int64_t classes, uint64_t seed);

}  // namespace mri
