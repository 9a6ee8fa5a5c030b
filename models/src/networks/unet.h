#pragma once

#include "mri/models/description.h"
#include "mri/models/model.h"

namespace mri {

std::shared_ptr<Model> make_unet(const ModelDescription& description, const BuildOptions& options);
std::shared_ptr<Model> make_residual_unet(const ModelDescription& description, const BuildOptions& options);

/// Of ModelDescription::members residual U-Nets without a head.
std::shared_ptr<Model> make_ensemble(const ModelDescription& description, const BuildOptions& options);

}  // namespace mri
