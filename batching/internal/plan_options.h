#pragma once

#include "mri/base/option.h"
#include "mri/batching/plan.h"

namespace mri {

inline constexpr int default_batch_size = 8;

inline Options describe(PlanOptions& options) {
  Option batch_size = integer_option("batch-size", options.batch_size, {1, 65536},
                                     "Exams a step; for packed, on average. Default: 8, or 1 with masks");
  // A run's config holds the budget that its batch size led to, which must not defeat a new --batch-size.
  batch_size.set = [&options, set = batch_size.set](const Option::Words& words) {
    set(words);
    options.slice_budget.reset();
  };
  return {
      choice_option("batching", options.batching, {"packed", "bucketed", "padded"}, "How exams share a step"),
      batch_size,
      integer_option("slice-budget", options.slice_budget, {1, 1 << 24}, "Slices a pack; default: from --batch-size"),
  };
}

}  // namespace mri
