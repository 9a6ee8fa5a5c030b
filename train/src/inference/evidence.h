#pragma once

#include "mri/models/classifier.h"

namespace mri {

/// What speaks for a label in one exam, on the host.
struct Evidence {
  at::Tensor shares;  ///< [slices], summing to 1; all 0 if no slice stands out
  at::Tensor heat;    ///< [slices, size, size] from 0 to 1. Each slice's peak is in proportion to its share.
};

/// For a batch of one exam in fp32, without blanks: by each of `labels`, the mean over `models`, which are classifiers
/// or blends. It keeps the maps of one network for a few slices at a time, or for one stack if the network mixes
/// slices.
std::vector<Evidence> find_evidence(const std::vector<Model*>& models, const Batch& batch,
                                    const std::vector<int64_t>& labels);

struct KeySlice {
  int64_t index;    ///< in the batch
  at::Tensor heat;  ///< [size, size]
};

/// Likewise for the slice with the largest share alone, which takes much less work.
KeySlice find_key_slice(Model& model, const Batch& batch, int64_t label);

}  // namespace mri
