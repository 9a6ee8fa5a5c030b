#pragma once

#include <vector>

#include "mri/base/option.h"
#include "mri/batching/augment.h"
#include "mri/batching/plan.h"

namespace mri {

Options describe(SamplingOptions& options);

/// An exam's stacks as one epoch sees them: depths are cut, and 0 for a dropped series.
std::vector<CachedStack> sample_stacks(const Dataset& dataset, int exam, const SamplingOptions& options, uint64_t seed,
                                       int epoch);

/// The exams' depths when no series is dropped, which is the most that an epoch sees.
std::vector<ExamDepth> deepest_samples(const Dataset& dataset, const std::vector<int>& exams,
                                       const SamplingOptions& options);

/// `count` of the slices 0 to depth - 1, in order.
std::vector<int> sample_slices(int depth, int count, uint64_t key);
/// Likewise, but neighbours. They lie around a known slice of the mask, and half of the time around one of its
/// classes, each as often.
std::vector<int> sample_slab(int depth, int count, const StackMask& mask, uint64_t key);

}  // namespace mri
