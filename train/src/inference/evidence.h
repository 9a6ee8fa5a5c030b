#pragma once

#include "mri/models/classifier.h"

namespace mri {

/// What speaks for a label in one exam, on the host.
struct Evidence {
  at::Tensor shares;  ///< [slices], summing to 1; all 0 if no slice stands out
  at::Tensor heat;    ///< [slices, size, size] from 0 to 1. Each slice's peak is in proportion to its share.
};

/// For a batch of one exam in fp32, without blanks: by each of `labels`, the mean over `models`.
std::vector<Evidence> find_evidence(const std::vector<Classifier*>& models, const Batch& batch,
                                    const std::vector<int64_t>& labels);

}  // namespace mri
