#pragma once

// A residual U-Net that starts from an earlier one.

#include "mri/models/model.h"
#include "mri/train/options.h"

namespace mri {

/// The options in a weight file of ours, if it holds a residual U-Net.
std::optional<FitOptions> earlier_unet_in(const std::filesystem::path& file);

/// Fills `model`, which `options` describe, but for any encoder. Series and classes go by their names, and a new class
/// keeps its random weights. Throws an Error if the levels differ.
void load_earlier_unet(Model& model, const FitOptions& options, const std::filesystem::path& file);

}  // namespace mri
