#pragma once

#include "mri/models/description.h"
#include "mri/models/model.h"

namespace mri {

std::shared_ptr<Model> make_unet(const ModelDescription& description, const BuildOptions& options);
std::shared_ptr<Model> make_residual_unet(const ModelDescription& description, const BuildOptions& options);
/// Two of them without a head, or with a ModelDescription::cascade of 1 just one.
std::shared_ptr<Model> make_cascade(const ModelDescription& description, const BuildOptions& options);

/// Of ModelDescription::members of those.
std::shared_ptr<Model> make_ensemble(const ModelDescription& description, const BuildOptions& options);

}  // namespace mri
