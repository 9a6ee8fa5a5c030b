#pragma once

#include "models/internal/encoders/registry.h"
#include "mri/base/log.h"
#include "mri/train/options.h"

namespace mri {

/// With "auto" replaced by the encoder that it stands for.
FitOptions with_encoder(FitOptions options);
/// Of the encoder that such options name. The U-Nets and a custom one, which no registry holds, get a plain entry.
EncoderSpec encoder_spec(const ModelOptions& options);

/// Whether such options learn masks, by any network but the small 2D one.
bool has_residual_unet(const FitOptions& options);

/// Whether such options allow Head::blend.
bool may_blend(const FitOptions& options);
/// From resolved options with Head::blend, those of its ridge head.
FitOptions with_ridge_head_alone(FitOptions options, int processes);

/// For a new run, with the flip that its other options call for, and with a blend's ridge head following --weights.
FitOptions with_implied(FitOptions options, Log& log);

/// For a new run that learns outcomes or grades: with the defaults that suit an amount, where the user chose nothing.
FitOptions with_defaults_for_amounts(FitOptions options, Log& log);

/// With each default that depends on other options replaced by its value. Refuses options that cannot go together.
FitOptions with_defaults(FitOptions options, Log& log, int processes = 1);

}  // namespace mri
