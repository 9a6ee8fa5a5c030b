#pragma once

// The defaults that depend on other options, and on nothing else.

#include "mri/models/encoders.h"
#include "train/src/options/draft.h"

namespace mri {

/// The encoder that the options name, or that "auto" stands for. Throws if it cannot go with the others.
std::string resolved_encoder(const FitOptions& options);
/// Of that one. The U-Nets and a custom one, which no registry holds, get a plain entry.
EncoderSpec encoder_spec(const FitOptions& options);
/// The next size up that it takes.
int size_for(const EncoderSpec& encoder, int size);

/// Whether the options learn masks, by any network but the small 2D one.
bool has_residual_unet(const FitOptions& options);
/// Whether they allow Head::blend.
bool may_blend(const FitOptions& options);

/// Whether they name the preset "auto", or say nothing of how to learn.
bool is_automatic(const FitOptions& options);

/// For a new run: the flip that its other options call for, and a blend's ridge head that follows --weights.
void add_implied_options(Draft& draft);
/// For a new run that learns outcomes or grades: the defaults that suit an amount.
void choose_for_amounts(Draft& draft);

/// Replaces each such default by its value, and refuses options that cannot go together.
void resolve_defaults(FitOptions& options, Log& log, int processes = 1);

}  // namespace mri
