#pragma once

// The spatial pooling "focal". A finding that fills a hundredth of a scan is lost in a mean over all cells, and few
// exams cannot teach a network where to look. So features are also pooled at the round spots of each stack.

#include "mri/models/classifier.h"

namespace mri {

/// For a batch without blanks. Nothing here is learned, and no gradient passes.
Classifier::Focus find_focus(const Batch& batch, const ModelDescription& model);

/// [slices, features] from an encoder's stages and the slices that it saw. Their sums over a stack are what counts.
at::Tensor focal_features(const Classifier::Focus& focus, const std::vector<at::Tensor>& stages,
                          const at::Tensor& slices);

/// The places of those features that belong together: one kind of feature, at the spots of one sign under one prior.
std::vector<at::Tensor> focal_kinds(const Encoder& encoder, const ModelDescription& model);

}  // namespace mri
