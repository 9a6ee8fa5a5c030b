#pragma once

#include <map>

#include "mri/models/classifier.h"
#include "mri/volumes/dataset.h"

namespace mri {

/// What speaks for a label in one exam, on the host.
struct Evidence {
  at::Tensor shares;  ///< [slices], summing to 1; all 0 if no slice stands out
  at::Tensor heat;    ///< [slices, size, size] from 0 to 1. Each slice's peak is in proportion to its share.
};

/// For a batch of one exam in fp32, without blanks: by each of `labels`, the mean over `models`. That of a model
/// with masks is where it finds them. It keeps the maps of one network for a few slices at a time, or for one stack if
/// the network mixes slices.
std::vector<Evidence> find_evidence(const std::vector<Model*>& models, const Batch& batch,
                                    const std::vector<int64_t>& labels);

/// Its part for each series that the batch has a stack of.
std::map<size_t, Evidence> evidence_by_stack(const Evidence& evidence, const Dataset& dataset, size_t exam);

}  // namespace mri
